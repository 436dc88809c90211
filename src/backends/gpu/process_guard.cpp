#include "backends/gpu/process_guard.h"

#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "core/text.h"
#include "runtime/profiler.h"

namespace tindra::gpu {
namespace {

std::atomic<bool> is_watching{false};
std::atomic<bool> is_forked_child{false};
std::atomic<bool> is_exiting{false};

}  // namespace

void note_driver_started() {
  if (!is_watching.exchange(true)) pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  // Exit handlers run newest first, so each driver needs one that is newer than its own.
  std::atexit([] {
    runtime::Profiler::finish();
    is_exiting = true;
  });
}

void skip_driver_exit_in_children() {
  on_exit(
      [](int status, void*) {
        if (!is_forked_child) return;
        std::cout.flush();
        std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
}

bool drivers_are_usable() noexcept { return !is_forked_child && !is_exiting; }

void require_usable_drivers() {
  if (is_forked_child) {
    fail<DeviceError>(
        "this process was forked from one that had started a GPU driver, so it cannot use a GPU; "
        "start it with the 'spawn' method instead, as in multiprocessing.get_context('spawn')");
  }
  if (is_exiting) fail<DeviceError>("the process is exiting, so it can no longer use a GPU");
}

}  // namespace tindra::gpu
