#include "gil.h"

#include <sys/syscall.h>

#include <csignal>

#include "bindings.h"
#include "core/interrupts.h"

namespace tindra::python {
namespace {

nb::object handler_of_ctrl_c() { return nb::module_::import_("_signal").attr("getsignal")(SIGINT); }

bool is_handler_due = false;

int call_handler(void* /*unused*/) {
  is_handler_due = false;
  try {
    PyFrameObject* const frame = PyEval_GetFrame();
    handler_of_ctrl_c()(SIGINT,
                        frame ? nb::handle(reinterpret_cast<PyObject*>(frame)) : nb::none());
  } catch (nb::python_error& error) {
    error.restore();
    return -1;
  }
  return 0;
}

// A handler may do anything, so it runs only once the engine has been left. One of the user's own
// may want the work to go on, which therefore stops only at a second Ctrl-C.
bool is_interrupted() {
  if (syscall(SYS_gettid) != getpid() || !nb::is_alive()) return false;
  const WithGil held;
  if (PyOS_InterruptOccurred() == 0) return false;
  const nb::error_scope pending;
  if (is_handler_due ||
      handler_of_ctrl_c().is(nb::module_::import_("_signal").attr("default_int_handler"))) {
    PyErr_SetInterrupt();  // Asking has cleared it.
    return true;
  }
  is_handler_due = true;
  Py_AddPendingCall(call_handler, nullptr);
  return false;
}

// PyGILState_Check is outside the stable ABI. From 3.12 on, only the holder has a current state.
bool holds_gil() {
#if PY_VERSION_HEX < 0x030C0000
  return PyGILState_Check() != 0;
#else
  return PyThreadState_GetDict() != nullptr;
#endif
}

void unlocked(FunctionRef<void()> work) {
  std::optional<WithoutGil> released;
  if (nb::is_alive() && holds_gil()) released.emplace();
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
