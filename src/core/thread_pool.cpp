#include "core/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <thread>
#include <vector>

#include "core/interrupts.h"
#include "core/system.h"
#include "core/text.h"

namespace tindra {
namespace {

using Body = FunctionRef<void(std::int64_t)>;

thread_local bool wants_spinning = true;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // It takes some cycles, where `yield` does nothing on most cores.
#endif
}

// Spins until `done`, giving up after about the gap between two kernels of a step.
template <class Done>
bool spin_until(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  do {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Each thread starts on its own share of the items, which keeps data in the same core's cache from
// one kernel to the next, and then helps with the others'. So a late worker delays nobody.
class Pool {
 public:
  explicit Pool(int threads) : shares_(threads) {
    for (int i = 1; i < threads; ++i) std::thread([this, i] { serve(i); }).detach();
  }

  // False if the pool is busy.
  bool run(std::int64_t count, Body body) {
    if (busy_.exchange(true)) return false;
    const auto threads = static_cast<std::int64_t>(shares_.size());
    for (std::int64_t i = 0; i < threads; ++i) {
      shares_[i].next = (count * i + threads - 1) / threads;
      shares_[i].end = (count * (i + 1) + threads - 1) / threads;
    }
    body_ = &body;
    failed_ = false;
    spins_ = wants_spinning;
    inside_ = kOpen;
    ++generation_;
    generation_.notify_all();
    work(0);
    inside_ -= kOpen;
    if (!spin_until([&] { return inside_ == 0; })) {
      while (const int workers = inside_) inside_.wait(workers);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_ = false;
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  static constexpr int kOpen = 1 << 30;

  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  void work(std::size_t self) {
    try {
      for (std::size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(self + i) % shares_.size()];
        for (std::int64_t item = 0; !failed_ && (item = share.next++) < share.end;) (*body_)(item);
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  [[noreturn]] void serve(std::size_t self) {
    stop_when(failed_);
    for (int seen = 0;;) {
      if (!spins_ || !spin_until([&] { return generation_ != seen; })) generation_.wait(seen);
      seen = generation_;
      int state = inside_;
      while (state >= kOpen && !inside_.compare_exchange_weak(state, state + 1)) {
      }
      if (state < kOpen) continue;
      work(self);
      if (--inside_ == 0) inside_.notify_one();
    }
  }

  std::vector<Share> shares_;
  const Body* body_ = nullptr;
  std::exception_ptr error_;
  std::atomic<bool> busy_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> spins_ = true;
  alignas(64) std::atomic<int> generation_ = 0;
  // The workers inside the job, plus kOpen while more may join.
  alignas(64) std::atomic<int> inside_ = 0;
};

std::atomic<Pool*> process_pool = nullptr;
int sharing_processes = 1;

// Never freed: its threads run until the process ends.
Pool& pool() {
  static std::atomic<bool> starting = false;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    process_pool = nullptr;  // Its threads are not in the child.
    starting = false;
  });
  if (!process_pool && !starting.exchange(true)) process_pool = new Pool(thread_count());
  while (!process_pool) std::this_thread::yield();
  return *process_pool;
}

int usable_processors() {
  int count = allowed_processor_count();
  // A container's quota: threads beyond it would spend it spinning.
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0) {
    count = std::min(count, static_cast<int>((quota + period - 1) / period));
  }
  return std::max(count, 1);
}

}  // namespace

int thread_count() {
  static const int count = [] {
    const char* text = std::getenv("TINDRA_NUM_THREADS");
    if (!text || !*text) return std::max(usable_processors() / sharing_processes, 1);
    char* end = nullptr;
    const long value = std::strtol(text, &end, 10);
    if (*end || value < 1 || value > 1024) {
      fail("TINDRA_NUM_THREADS is '", text, "', expected a number from 1 to 1024");
    }
    return static_cast<int>(value);
  }();
  return count;
}

void share_processors(int processes) { sharing_processes = processes; }

void stop_spinning_for_this_thread() { wants_spinning = false; }

void parallel_for(std::int64_t count, Body body) {
  if (count > 1 && thread_count() > 1 && pool().run(count, body)) return;
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

}  // namespace tindra
