#include "gil.h"

#include <sys/syscall.h>

#include <csignal>

#include "bindings.h"
#include "core/interrupts.h"

namespace tindra::python {
namespace {

// A handler may do anything, so it runs only once the engine has been left.
bool is_interrupted(Work work) {
  if (syscall(SYS_gettid) != getpid() || !nb::is_alive()) return false;
  const WithGil held;
  if (PyOS_InterruptOccurred() == 0) return false;
  const nb::error_scope pending;
  const nb::object signals = nb::module_::import_("_signal");
  const bool raises = signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"));
  PyErr_SetInterrupt();  // Asking has cleared it.
  return raises || work == Work::Endless;
}

void unlocked(FunctionRef<void()> work) {
  std::optional<WithoutGil> released;
  if (nb::is_alive() && PyGILState_Check() != 0) released.emplace();
  work();
}

}  // namespace

void install_host_hooks() {
  set_host_hooks({is_interrupted, unlocked});
  nb::register_exception_translator([](const std::exception_ptr& exception, void*) {
    try {
      std::rethrow_exception(exception);
    } catch (const Interrupted&) {
      if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
    }
  });
}

}  // namespace tindra::python
