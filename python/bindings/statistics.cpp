// tindra.special, and the constraints and diagnostics of tindra.mcmc.
#include <nanobind/ndarray.h>

#include "mcmc/diagnose.h"
#include "probability.h"
#include "tindra/distributions.h"
#include "tindra/mcmc/constraints.h"
#include "tindra/numeric.h"
#include "tindra/special.h"
#include "tindra/special/incomplete_beta.h"
#include "tindra/special/incomplete_gamma.h"

namespace tindra::python {
namespace {

using mcmc::Constraint;

void bind_constraints(nb::module_& m) {
  nb::class_<Constraint>(
      m, "Constraint",
      "A set of arrays of one shape, with a smooth map onto it from a vector of free reals.",
      nb::is_final())
      .def_prop_ro(
          "shape", [](const Constraint& self) { return to_python(self.shape()); },
          "The shape of a constrained value.")
      .def_prop_ro("free_size", &Constraint::free_size,
                   "The number of free reals that a value stands for.")
      .def(
          "constrain",
          [](const Constraint& self, const Object<Array>& free) {
            return to_python(self.constrain(Argument{"constrain", free}.as<Array>()));
          },
          "free"_a,
          "The value that the vector `free` stands for, and the map's log determinant there.")
      .def(
          "unconstrain",
          [](const Constraint& self, const Object<Array>& value) {
            return to_python(self.unconstrain(Argument{"unconstrain", value}.as<Array>()));
          },
          "value"_a,
          "The free vector for `value`. It is not finite unless that is strictly inside the set.")
      .def("__repr__", [](const Constraint& self) { return to_python(self.describe()); })
      .attr("__module__") = "tindra.mcmc";

  const auto of_shape = [&](const char* name, Constraint (*factory)(const Shape&)) {
    m.def(cat("constraint_", name).c_str(), [=](const Object<Shape>& shape) {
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
      [](const Object<Operand>& low, const Object<Operand>& high, const Object<Shape>& shape) {
        constexpr Name kName = "interval";
        return mcmc::interval(to_bound({kName, low}), to_bound({kName, high}),
                              Argument{kName, shape}.as<Shape>());
      },
      nb::arg().none(), nb::arg().none(), nb::arg().none());
  m.def(
      "constraint_corr_cholesky",
      [](const Object<int64_t>& n, const Object<Shape>& batch) {
        constexpr Name kName = "corr_cholesky";
        return mcmc::corr_cholesky(Argument{kName, n}.as<int64_t>(),
                                   Argument{kName, batch}.as<Shape>());
      },
      nb::arg().none(), nb::arg().none());
  const auto of_source = [&]<class Source>(Constraint (*factory)(const Source&, const Shape&)) {
    m.def("constraint_of", [=](const Source& source, const Object<Shape>& shape) {
      return factory(source, Argument{"constraint", shape}.as<Shape>());
    });
  };
  of_source.operator()<bijectors::Bijector>(mcmc::constraint);
  of_source.operator()<distributions::Distribution>(mcmc::constraint);
}

// The draws stay where NumPy has them, as they may fill much of the memory.
NumpyResult summarise(const Typed<"NDArray[Any]">& draws, bool all) {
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

void bind_special(nb::module_& m) {
  define(m, "lgamma", special::lgamma, "x"_a);
  define(m, "digamma", special::digamma, "x"_a);
  define(m, "polygamma", special::polygamma, "n"_a, "x"_a);
  define(m, "betaln", special::betaln, "a"_a, "b"_a);
  define(m, "ndtr", special::ndtr, "x"_a);
  define(m, "log_ndtr", special::log_ndtr, "x"_a);
  define(m, "ndtri", special::ndtri, "p"_a);
  define(m, "xlogy", special::xlogy, "x"_a, "y"_a);
  define(m, "xlog1py", special::xlog1py, "x"_a, "y"_a);
  define(m, "logit", special::logit, "p"_a);
  define(m, "expit", special::expit, "x"_a);
  define(m, "gammainc", special::gammainc, "a"_a, "x"_a);
  define(m, "gammaincc", special::gammaincc, "a"_a, "x"_a);
  define(m, "betainc", special::betainc, "a"_a, "b"_a, "x"_a);
  define(m, "i0", special::i0, "x"_a);
  define(m, "i0e", special::i0e, "x"_a);
  define(m, "i1", special::i1, "x"_a);
  define(m, "i1e", special::i1e, "x"_a);
  define(m, "ive", special::ive, "order"_a, "x"_a);
  define(m, "kve", special::kve, "order"_a, "x"_a);
  define(m, "erfcx", special::erfcx, "x"_a);
  define(m, "gamma", special::gamma, "x"_a);
  define(m, "log1mexp", special::log1mexp, "x"_a);
}

}  // namespace

void bind_statistics(nb::module_& m) {
  bind_special(m);
  bind_bijectors(m);
  bind_distributions(m);
  bind_constraints(m);
  m.def("summarise", summarise);
}

}  // namespace tindra::python
