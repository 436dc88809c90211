// Python's global lock, around work that runs without it.
#pragma once

#include <Python.h>
#include <unistd.h>

namespace tindra::python {

// Python ends a daemon thread that wants the GIL at exit by unwinding it, which C++ cannot survive.
// Such a thread sleeps instead, until the process ends.
template <class Take>
auto taking_gil(const Take& take) {
  try {
    return take();
  } catch (...) {
    for (;;) pause();
  }
}

struct WithGil {
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state); }
  PyGILState_STATE state = taking_gil(PyGILState_Ensure);
};

struct WithoutGil {
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    taking_gil([&] { PyEval_RestoreThread(state); });
  }
  PyThreadState* state = PyEval_SaveThread();
};

// Has the engine release the GIL while it works, and stop at Ctrl-C.
void install_host_hooks();

}  // namespace tindra::python
