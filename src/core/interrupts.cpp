#include "core/interrupts.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <future>
#include <thread>

namespace tindra {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kBetweenLooks = 20ms;

HostHooks host;

struct Job {
  std::atomic<bool> is_abandoned = false;
  std::promise<void> outcome;
};

struct ThreadState {
  const std::atomic<bool>* stop = nullptr;
  Job* job = nullptr;
  int shields = 0;
  std::chrono::nanoseconds next_look{};
};
thread_local ThreadState this_thread;

std::atomic<int> running_jobs = 0;
std::atomic<int> committed_jobs = 0;

std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// OpenBLAS unmaps its buffers at exit, under any thread that is still inside it.
void leave_at_once_if_busy(int status, void* /*unused*/) {
  if (running_jobs == 0) return;
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void set_host_hooks(HostHooks hooks) {
  host = hooks;
  on_exit(leave_at_once_if_busy, nullptr);
  pthread_atfork(nullptr, nullptr, [] { running_jobs = committed_jobs = 0; });
}

void check_for_interrupt() {
  ThreadState& state = this_thread;
  if (state.shields > 0) return;
  if (state.stop) {
    if (*state.stop) throw Interrupted();
    return;
  }
  if (!host.is_interrupted) return;
  const auto now = coarse_time();
  if (now < state.next_look) return;
  state.next_look = now + kBetweenLooks;
  if (host.is_interrupted()) throw Interrupted();
}

void stop_when(const std::atomic<bool>& flag) { this_thread.stop = &flag; }

Uninterrupted::Uninterrupted() {
  ThreadState& state = this_thread;
  if (state.job && state.shields == 0) {
    // Either this thread sees that it is abandoned, or the next to use the engine sees the count.
    ++committed_jobs;
    if (state.job->is_abandoned) {
      --committed_jobs;
      throw Interrupted();
    }
  }
  ++state.shields;
}

Uninterrupted::~Uninterrupted() {
  ThreadState& state = this_thread;
  if (--state.shields == 0 && state.job) --committed_jobs;
}

void without_host_lock(FunctionRef<void()> work) { host.unlocked ? host.unlocked(work) : work(); }

void wait_until(FunctionRef<bool()> is_done) {
  if (is_done()) return;
  without_host_lock([&] {
    const auto start = std::chrono::steady_clock::now();
    while (!is_done()) {
      check_for_interrupt();
      // A short wait spins, and a long one ends at most a hundredth late.
      const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
      waited < 8ms ? std::this_thread::yield()
                   : std::this_thread::sleep_for(
                         std::min<std::chrono::nanoseconds>(waited / 128, kBetweenLooks));
    }
  });
}

void run_abandonably(std::function<void()> work) {
  if (!host.is_interrupted || this_thread.shields > 0) return without_host_lock(work);
  const auto job = std::make_shared<Job>();
  std::future<void> outcome = job->outcome.get_future();
  std::thread worker([job, work = std::move(work)]() mutable {
    this_thread = {.stop = &job->is_abandoned, .job = job.get()};
    ++running_jobs;
    std::exception_ptr error;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    work = nullptr;  // What it holds is free again before the caller goes on.
    --running_jobs;
    error ? job->outcome.set_exception(error) : job->outcome.set_value();
  });
  worker.detach();
  without_host_lock([&] {
    try {
      while (outcome.wait_for(kBetweenLooks) != std::future_status::ready) check_for_interrupt();
    } catch (const Interrupted&) {
      job->is_abandoned = true;
      outcome.wait_for(10 * kBetweenLooks);  // Most work comes to a check in this time.
      throw;
    }
  });
  outcome.get();
}

void await_abandoned_work() {
  wait_until([] { return committed_jobs == 0; });
}

}  // namespace tindra
