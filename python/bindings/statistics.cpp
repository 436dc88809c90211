// The constraints and diagnostics of tindra.mcmc.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "mcmc/diagnose.h"
#include "tindra/mcmc/constraints.h"

namespace tindra::python {
namespace {

using mcmc::Constraint;

// A list of Python's floats would become float32, which is not the bound that was meant.
Operand to_bound(const Argument& bound) {
  return bound.is_sequence() ? to_array(bound, DType::Float64) : bound.as<Operand>();
}

void bind_constraints(nb::module_& m) {
  nb::class_<Constraint>(m, "Constraint", nb::is_final())
      .def_prop_ro("shape", [](const Constraint& self) { return to_python(self.shape()); })
      .def_prop_ro("free_size", &Constraint::free_size)
      .def("constrain",
           [](const Constraint& self, nb::handle free) {
             const mcmc::Constrained result =
                 self.constrain(Argument{"constrain", free}.as<Array>());
             return to_python(Arrays{result.value, result.log_jacobian});
           })
      .def("unconstrain",
           [](const Constraint& self, nb::handle value) {
             return to_python(self.unconstrain(Argument{"unconstrain", value}.as<Array>()));
           })
      .def("__repr__", [](const Constraint& self) { return to_python(self.describe()); })
      .attr("__module__") = "tindra.mcmc";

  const auto of_shape = [&](const char* name, Constraint (*factory)(Shape)) {
    m.def(cat("constraint_", name).c_str(), [=](nb::handle shape) {
      return factory(Argument{name, shape}.as<Shape>());
    });
  };
  of_shape("real", mcmc::real);
  of_shape("positive", mcmc::positive);
  of_shape("simplex", mcmc::simplex);
  of_shape("ordered", mcmc::ordered);
  of_shape("positive_ordered", mcmc::positive_ordered);
  m.def(
      "constraint_interval",
      [](nb::handle low, nb::handle high, nb::handle shape) {
        constexpr Name kName = "interval";
        return mcmc::interval(to_bound({kName, low}), to_bound({kName, high}),
                              Argument{kName, shape}.as<Shape>());
      },
      nb::arg().none(), nb::arg().none(), nb::arg().none());
  m.def(
      "constraint_corr_cholesky",
      [](nb::handle n, nb::handle batch) {
        constexpr Name kName = "corr_cholesky";
        return mcmc::corr_cholesky(Argument{kName, n}.as<int64_t>(),
                                   Argument{kName, batch}.as<Shape>());
      },
      nb::arg().none(), nb::arg().none());
}

// The draws stay where NumPy has them, as they may fill much of the memory.
nb::object summarise(nb::handle draws, bool all) {
  const auto view =
      nb::cast<nb::ndarray<nb::ro, nb::ndim<3>, nb::c_contig, nb::device::cpu>>(draws);
  const auto dtype = Argument{"summarise", draws.attr("dtype")}.as<DType>();
  const int64_t* shape = view.shape_ptr();
  std::vector<mcmc::Statistics> rows;
  {
    const nb::gil_scoped_release released;
    rows = mcmc::summarise(view.data(), dtype, shape[0], shape[1], shape[2], shape[1] * shape[2],
                           shape[2], all);
  }
  const nb::bytearray bytes(rows.data(), rows.size() * sizeof(mcmc::Statistics));
  return numpy().attr("frombuffer")(bytes).attr("reshape")(
      rows.size(), sizeof(mcmc::Statistics) / sizeof(double));
}

}  // namespace

void bind_statistics(nb::module_& m) {
  bind_constraints(m);
  m.def("summarise", summarise);
}

}  // namespace tindra::python
