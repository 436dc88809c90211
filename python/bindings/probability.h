// What the bindings of distributions and bijectors share.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "bindings.h"
#include "gil.h"
#include "tindra/ops/creation.h"

namespace tindra::python {

void bind_bijectors(nb::module_& m);
void bind_distributions(nb::module_& m);

// A reference that C++ may copy and drop without the GIL.
inline std::shared_ptr<PyObject> hold(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const WithGil gil;
            Py_DECREF(held);
          }};
}

// Sets `function` to call the method `name` of `owner`, if it has one.
template <class Result, class... Parameters>
void take_method(std::function<Result(Parameters...)>& function, nb::handle owner,
                 const char* name) {
  if (!nb::hasattr(owner, name)) return;
  function = [method = hold(owner.attr(name)),
              label = cat(class_name_of(owner), ".", name)](Parameters... arguments) {
    const WithGil gil;
    const nb::object result = nb::handle(method.get())(to_python(arguments)...);
    const Argument returned{label, result};
    if constexpr (std::is_same_v<Result, Array>) {
      if (!is_array_like(returned)) returned.refuse("it to return an array");
      return asarray(returned.as<Operand>());
    } else {
      return returned.as<Result>();
    }
  };
}

// Defines `function` as a factory whose messages say `name`.
template <class Made, class... Parameters>
void define_factory(nb::module_& m, const char* function, Name name,
                    Made (*factory)(Parameters...)) {
  m.def(
      function,
      [=](const Object<Parameters>&... objects) {
        return factory(Argument{name, objects}.template as<std::remove_cvref_t<Parameters>>()...);
      },
      (static_cast<void>(sizeof(Parameters)), nb::arg().none())...);
}

template <class Class, class Result, class... Parameters>
void define_method(nb::class_<Class>& type, const char* name,
                   Result (Class::*method)(Parameters...) const) {
  type.def(
      name,
      [=](const Class& self, const Object<Parameters>&... objects) {
        return to_python((self.*method)(
            Argument{name, objects}.template as<std::remove_cvref_t<Parameters>>()...));
      },
      (static_cast<void>(sizeof(Parameters)), nb::arg().none())...);
}

template <class T>
std::vector<T> each_of(const nb::typed<nb::list, T>& items) {
  std::vector<T> values;
  for (const nb::handle item : items) values.push_back(nb::cast<T>(item));
  return values;
}

// A list of Python's floats would become float32, which is not the bound that was meant.
inline Operand to_bound(const Argument& bound) {
  return bound.is_sequence() ? to_array(bound, DType::Float64) : bound.as<Operand>();
}

}  // namespace tindra::python
