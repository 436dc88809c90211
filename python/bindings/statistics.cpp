// tindra.special, tindra.distributions, and the constraints and diagnostics of tindra.mcmc.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "mcmc/diagnose.h"
#include "tindra/distributions.h"
#include "tindra/mcmc/constraints.h"
#include "tindra/numeric.h"
#include "tindra/special.h"
#include "tindra/special/incomplete_gamma.h"

namespace tindra::python {
namespace {

using mcmc::Constraint;

// A list of Python's floats would become float32, which is not the bound that was meant.
Operand to_bound(const Argument& bound) {
  return bound.is_sequence() ? to_array(bound, DType::Float64) : bound.as<Operand>();
}

void bind_constraints(nb::module_& m) {
  nb::class_<Constraint>(
      m, "Constraint",
      "A set of arrays of one shape, with a smooth map onto it from a vector of free reals.",
      nb::is_final())
      .def_prop_ro("shape", [](const Constraint& self) { return to_python(self.shape()); })
      .def_prop_ro("free_size", &Constraint::free_size)
      .def(
          "constrain",
          [](const Constraint& self, const Object<Array>& free) {
            return to_python(self.constrain(Argument{"constrain", free}.as<Array>()));
          },
          "The member that a free vector stands for, and the log determinant of the map there.")
      .def(
          "unconstrain",
          [](const Constraint& self, const Object<Array>& value) {
            return to_python(self.unconstrain(Argument{"unconstrain", value}.as<Array>()));
          },
          "The inverse. A value not strictly inside the set gives an element that is not finite.")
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
  define(m, "lgamma", special::lgamma);
  define(m, "digamma", special::digamma);
  define(m, "polygamma", special::polygamma);
  define(m, "betaln", special::betaln);
  define(m, "ndtr", special::ndtr);
  define(m, "log_ndtr", special::log_ndtr);
  define(m, "ndtri", special::ndtri);
  define(m, "xlogy", special::xlogy);
  define(m, "xlog1py", special::xlog1py);
  define(m, "logit", special::logit);
  define(m, "expit", special::expit);
  define(m, "gammainc", special::gammainc);
  define(m, "i0", special::i0);
}

template <class... Parameters>
void define_family(nb::module_& m, const char* function, Name family,
                   distributions::Distribution (*factory)(Parameters...)) {
  m.def(
      function,
      [=](const Object<Parameters>&... objects) {
        return factory(Argument{family, objects}.template as<std::remove_cvref_t<Parameters>>()...);
      },
      (static_cast<void>(sizeof(Parameters)), nb::arg().none())...);
}

void bind_distributions(nb::module_& m) {
  using namespace distributions;
  nb::class_<Distribution>(m, "Distribution", nb::is_final())
      .def_prop_ro("batch_shape",
                   [](const Distribution& self) { return to_python(self.batch_shape()); })
      .def_prop_ro("event_shape",
                   [](const Distribution& self) { return to_python(self.event_shape()); })
      .def(
          "log_prob",
          [](const Distribution& self, const Object<Array>& value) {
            return to_python(self.log_prob(Argument{"log_prob", value}.as<Operand>()));
          },
          nb::arg().none())
      .def(
          "sample",
          [](const Distribution& self, const Object<Operand>& key, const Object<Shape>& shape) {
            return to_python(self.sample(Argument{"sample", key}.as<Operand>(),
                                         Argument{"sample", shape}.as<Shape>()));
          },
          nb::arg().none(), nb::arg().none())
      .def("__repr__", [](const Distribution& self) { return to_python(self.describe()); });

  nb::module_ families = m.def_submodule("families");
  define_family(families, "normal", "Normal", normal);
  define_family(families, "student_t", "StudentT", student_t);
  define_family(families, "cauchy", "Cauchy", cauchy);
  define_family(families, "laplace", "Laplace", laplace);
  define_family(families, "gumbel", "Gumbel", gumbel);
  define_family(families, "half_normal", "HalfNormal", half_normal);
  define_family(families, "half_cauchy", "HalfCauchy", half_cauchy);
  define_family(families, "log_normal", "LogNormal", log_normal);
  define_family(families, "exponential", "Exponential", exponential);
  define_family(families, "gamma", "Gamma", distributions::gamma);
  define_family(families, "inverse_gamma", "InverseGamma", inverse_gamma);
  define_family(families, "beta", "Beta", beta);
  define_family(families, "uniform", "Uniform", uniform);
  define_family(families, "dirichlet", "Dirichlet", dirichlet);
  define_family(families, "multivariate_normal", "MultivariateNormal", multivariate_normal);
  define_family(families, "multivariate_normal_tril", "MultivariateNormal",
                multivariate_normal_tril);
  define_family(families, "lkj_cholesky", "LKJCholesky", lkj_cholesky);
  define_family(families, "bernoulli", "Bernoulli", bernoulli);
  define_family(families, "bernoulli_logits", "Bernoulli", bernoulli_logits);
  define_family(families, "binomial", "Binomial", binomial);
  define_family(families, "binomial_logits", "Binomial", binomial_logits);
  define_family(families, "poisson", "Poisson", poisson);
  define_family(families, "poisson_log", "Poisson", poisson_log);
  define_family(families, "negative_binomial", "NegativeBinomial", negative_binomial);
  define_family(families, "negative_binomial_probs", "NegativeBinomial", negative_binomial_probs);
  define_family(families, "categorical", "Categorical", categorical);
  define_family(families, "categorical_logits", "Categorical", categorical_logits);
  define_family(families, "multinomial", "Multinomial", multinomial);
  define_family(families, "multinomial_logits", "Multinomial", multinomial_logits);
}

}  // namespace

void bind_statistics(nb::module_& m) {
  bind_special(m);
  bind_distributions(m);
  bind_constraints(m);
  m.def("summarise", summarise);
}

}  // namespace tindra::python
