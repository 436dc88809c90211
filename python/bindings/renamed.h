// Functions whose public name is taken in `_core` by a function of another module.
#pragma once

#include <string>
#include <utility>

#include "bindings.h"

namespace tindra::python {

// A scope for `define`. The function is `_core.key`, and calls itself `module.name`.
struct Renamed {
  template <class... Rest>
  void def(const char* /*name_in_errors*/, Rest&&... rest) {
    // The function takes its `__module__` from this object, which it needs but does not keep alive.
    auto home = nb::steal<nb::module_>(PyModule_New(module));
    if (!home) throw nb::python_error();
    // The last docstring that is given is the one that counts.
    home.def(name, std::forward<Rest>(rest)..., docstring(key).c_str());
    core.attr(key.c_str()) = home.attr(name);
    home.release();
  }

  nb::module_ core;
  std::string key;
  const char* module;
  const char* name;
};

}  // namespace tindra::python
