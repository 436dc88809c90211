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

using std::chrono::microseconds;

// About the gap between two kernels of a step.
constexpr microseconds kLongestSpin{200};
// Threads that keep pace finish within this of each other, and need no help.
constexpr microseconds kPatience{3};

template <class Done>
bool spin_until(microseconds longest, const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + longest;
  do {
    for (int i = 0; i < 16; ++i) {
      if (done()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// A job's number and a count of its items, in one word.
struct Ticket {
  static constexpr std::int64_t kMostItems = (1 << 16) - 1;
  std::uint64_t items : 16 = 0;
  std::uint64_t job : 48 = 0;
};

// Each thread starts on its own share of the items, which keeps data in the same core's cache from
// one kernel to the next. If the job then goes on it helps with the others', so a late worker
// delays nobody. A job of few items involves as few threads.
//
// Passing a cache line between cores is what a small job costs. So each share's line stays with its
// thread, and a ticket there tells a worker that has slept through a job that it is over.
class Pool {
 public:
  explicit Pool(int threads) : workers_(threads) {
    for (int i = 1; i < threads; ++i) std::thread([this, i] { serve(i); }).detach();
  }

  // False if the pool is busy.
  bool run(std::int64_t count, Body body) {
    if (busy_.load(std::memory_order_relaxed) || busy_.exchange(true)) return false;
    const Ticket job{static_cast<std::uint64_t>(count), ++jobs_};
    body_ = &body;
    spins_.store(wants_spinning, std::memory_order_relaxed);
    left_.store(static_cast<int>(count), std::memory_order_relaxed);
    posted_ = job;
    wake_after(0, job);
    work(0, job);
    if (!spin_until(kPatience, [&] { return left_ == 0; })) help(0, job);
    if (!spin_until(kLongestSpin, [&] { return left_ == 0; })) {
      while (const int items = left_) left_.wait(items);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    if (error) failed_ = false;
    busy_ = false;
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Worker {
    alignas(128) std::atomic<Ticket> taken;  // Of its share.
    alignas(128) std::atomic<int> sleeps = 0;
  };

  [[nodiscard]] std::int64_t threads_of(Ticket job) const {
    return std::min(static_cast<std::int64_t>(job.items), std::ssize(workers_));
  }

  // Each wakes two others, since that takes a call to the kernel.
  void wake_after(std::int64_t self, Ticket job) {
    for (std::int64_t i = 2 * self + 1; i < std::min(2 * self + 3, threads_of(job)); ++i) {
      std::atomic<int>& sleeps = workers_[i].sleeps;
      if (sleeps != 0 && sleeps.exchange(0) != 0) sleeps.notify_one();
    }
  }

  void work(std::int64_t share, Ticket job) {
    const std::int64_t count = job.items, threads = threads_of(job);
    const std::int64_t first = count * share / threads, end = count * (share + 1) / threads;
    std::atomic<Ticket>& taken = workers_[share].taken;
    int done = 0;
    for (Ticket seen = taken; seen.job <= job.job;) {
      const std::uint64_t next = seen.job == job.job ? seen.items : 0;
      if (first + static_cast<std::int64_t>(next) == end) break;
      if (!taken.compare_exchange_weak(seen, {next + 1, job.job})) continue;
      try {
        if (!failed_) (*body_)(first + static_cast<std::int64_t>(next));
      } catch (...) {
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
      ++done;
      seen = taken;
    }
    if (done > 0 && left_.fetch_sub(done) == done) left_.notify_one();
  }

  void help(std::int64_t self, Ticket job) {
    for (std::int64_t i = 1; i < threads_of(job); ++i) work((self + i) % threads_of(job), job);
  }

  [[noreturn]] void serve(std::int64_t self) {
    stop_when(failed_);
    std::atomic<int>& sleeps = workers_[self].sleeps;
    Ticket job, next;
    const auto is_called = [&] {
      next = posted_;
      return next.job != job.job && self < threads_of(next);
    };
    while (true) {
      if (!spins_ || !spin_until(kLongestSpin, is_called)) {
        for (sleeps = 1; !is_called(); sleeps = 1) sleeps.wait(1);
        sleeps = 0;
      }
      job = next;
      wake_after(self, job);
      work(self, job);
      // With one item each, only a thread that is late leaves any, and it is given longer.
      const bool has_more = std::cmp_greater(std::uint64_t{job.items}, workers_.size());
      if (!spin_until(has_more ? kPatience : 8 * kPatience, is_called)) help(self, job);
    }
  }

  std::vector<Worker> workers_;
  std::atomic<bool> failed_ = false;
  alignas(128) std::atomic<Ticket> posted_;
  const Body* body_ = nullptr;
  std::atomic<bool> spins_ = true;
  alignas(128) std::atomic<int> left_ = 0;  // The items that have not ended.
  alignas(128) std::atomic<bool> busy_ = false;
  std::uint64_t jobs_ = 0;
  std::exception_ptr error_;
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
  if (count > Ticket::kMostItems) {
    return parallel_for(Ticket::kMostItems, [&](std::int64_t share) {
      for (std::int64_t i = share; i < count; i += Ticket::kMostItems) body(i);
    });
  }
  if (count > 1 && thread_count() > 1 && pool().run(count, body)) return;
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

}  // namespace tindra
