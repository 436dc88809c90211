// The tape, on flat lists. `tindra.tf.GradientTape` adds the nesting.
#include "array/tape.h"

#include "bindings.h"

namespace tindra::python {
namespace {

Typed<"list[Array | None]"> tape_gradient(const Tape& self, const Object<Arrays>& targets,
                                          const Object<Arrays>& cotangents,
                                          const Typed<"Sequence[Array | Variable]">& given) {
  std::vector<Tape::Source> sources;
  for (const nb::handle source : given) {
    if (nb::isinstance<Variable>(source)) {
      sources.push_back({{}, nb::cast<const Variable&>(source)});
    } else {
      sources.push_back({Argument{"gradient", source}.as<Array>(), {}});
    }
  }
  nb::list gradients;
  for (const auto& each : self.gradient(Argument{"gradient", targets}.as<Arrays>(),
                                        Argument{"gradient", cotangents}.as<Arrays>(), sources))
    gradients.append(each ? nb::object(to_python(*each)) : nb::none());
  return gradients;
}

}  // namespace

void bind_tape(nb::module_& m) {
  nb::class_<Tape>(m, "Tape", nb::is_final())
      .def(nb::init<>())
      .def("start", &Tape::start)
      .def("stop", &Tape::stop)
      // The caller goes on using the same object, so it is given the watched node, of equal value.
      .def("watch", [](Tape& self, Array& x) { x = self.watch(x); })
      .def("has_read", &Tape::has_read)
      .def("gradient", tape_gradient);
  m.def("is_differentiating", Watch::is_active);
}

}  // namespace tindra::python
