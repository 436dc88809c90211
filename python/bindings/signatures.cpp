// Gives compiled functions the `__signature__` that `inspect.signature`, and so Jupyter, asks for.
#include "bindings.h"

namespace tindra::python {
namespace {

// nanobind's functions have no attributes of their own, and `setattr` refuses their types, so the
// property goes into the type's dictionary. NB_DOMAIN keeps other extensions from sharing the type.
void add_to_type_of(nb::handle function, nb::handle property) {
  const nb::handle type = function.type();
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(type.ptr(), nullptr));
  if (!attributes) throw nb::python_error();
  attributes["__signature__"] = property;
  PyType_Modified(reinterpret_cast<PyTypeObject*>(type.ptr()));
}

}  // namespace

void bind_signatures(nb::module_& m) {
  const nb::object getter = nb::cpp_function([](nb::handle function) {
    return nb::module_::import_("tindra._signatures").attr("signature_of")(function);
  });
  const nb::object property = nb::handle(reinterpret_cast<PyObject*>(&PyProperty_Type))(getter);
  // Functions, methods and bound methods have a type each.
  const nb::object method = m.attr("DType").attr("__repr__");
  for (const nb::object& each : {getter, method, method.attr("__get__")(m.attr("float32"))})
    add_to_type_of(each, property);
}

}  // namespace tindra::python
