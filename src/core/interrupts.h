// What a host language asks of long work: answering Ctrl-C, and letting its other threads run.
#pragma once

#include <atomic>
#include <functional>

#include "core/function_ref.h"

namespace tindra {

// Unwinds work that was asked to stop. It is no std::exception, as nothing may take it for a fault.
struct Interrupted {};

struct HostHooks {
  // Whether the calling thread is to stop. It must not use the engine.
  bool (*is_interrupted)() = nullptr;
  // Calls its argument without the host's global lock.
  void (*unlocked)(FunctionRef<void()>) = nullptr;
};
void set_host_hooks(HostHooks hooks);

// Throws Interrupted if this thread is to stop. It costs a few nanoseconds.
void check_for_interrupt();
// Makes this thread, which is none of the host's, stop whenever `flag` is set.
void stop_when(const std::atomic<bool>& flag);

// While one lives, this thread's work runs to its end.
class Uninterrupted {
 public:
  Uninterrupted();
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
};

// Calls `work`, which touches nothing of the host's, while the host's other threads run.
void without_host_lock(FunctionRef<void()> work);

// Polls `is_done` without the host's lock, and answers Ctrl-C meanwhile.
void wait_until(FunctionRef<bool()> is_done);

// Runs `work` on a thread of its own and waits for it, so that Ctrl-C is answered even inside a
// library's call. The work is then abandoned, and ends at its next check; it must own all it uses.
void run_abandonably(std::function<void()> work);
// Waits for work that was abandoned while it was Uninterrupted, and so is still changing state.
void await_abandoned_work();

}  // namespace tindra
