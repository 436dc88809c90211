// Lets the programs of one Python function, which are separate `Compiled`, share their choices.
#include "array/jit.h"
#include "bindings.h"

namespace tindra::python {

void bind_precedents(nb::module_& m) {
  nb::class_<backend::Precedents>(m, "Precedents", nb::is_final())
      .def(nb::init<>())
      .def("call", [](backend::Precedents& precedents, nb::handle f, const nb::args& arguments) {
        nb::object result;
        with_precedents(precedents, [&] { result = f(*arguments); });
        return result;
      });
}

}  // namespace tindra::python
