// tindra.distributions.
#include "tindra/distributions.h"

#include <array>

#include "probability.h"
#include "tindra/ops.h"

namespace tindra::python {
namespace {

using distributions::Distribution;
using distributions::Support;
using Keywords = nb::typed<nb::dict, nb::str, AnyResult>;

nb::object operand_to_python(const Operand& x) {
  if (x.array()) return to_python(*x.array());
  return std::visit([](auto number) { return nb::cast(number); }, x.number());
}

// From a subclass's methods, and what it declared.
Distribution define_distribution(const AnyResult& owner, const Keywords& declared) {
  Distribution::Definition d{.name = nb::cast<const char*>(declared["name"]),
                             .context = hold(owner)};
  const auto given = [&](const char* key) { return Argument{d.name, declared[key]}; };
  for (const auto [name, value] : nb::cast<nb::dict>(declared["parameters"]))
    d.parameters.emplace_back(Argument{d.name, name}.as<std::string>(),
                              Argument{d.name, value}.as<Operand>());
  d.batch_shape = given("batch_shape").as<Shape>();
  d.event_shape = given("event_shape").as<Shape>();
  const auto kind =
      static_cast<Support::Kind>(given("kind").choice({"continuous", "integer", "mixed"}));
  d.support = [set = Support{given("low").as<Operand>(), given("high").as<Operand>(), kind}] {
    return set;
  };
  if (!declared["bijector"].is_none())
    d.default_bijector = [map = nb::cast<bijectors::Bijector>(declared["bijector"])] {
      return map;
    };

  take_method(d.log_prob, owner, "_log_prob");
  take_method(d.sample, owner, "_sample");
  take_method(d.cdf, owner, "_cdf");
  take_method(d.log_cdf, owner, "_log_cdf");
  take_method(d.survival, owner, "_survival");
  take_method(d.log_survival, owner, "_log_survival");
  take_method(d.quantile, owner, "_quantile");
  take_method(d.mean, owner, "_mean");
  take_method(d.variance, owner, "_variance");
  take_method(d.stddev, owner, "_stddev");
  take_method(d.mode, owner, "_mode");
  take_method(d.covariance, owner, "_covariance");
  take_method(d.entropy, owner, "_entropy");
  return Distribution(std::move(d));
}

void bind_distribution_class(nb::module_& m) {
  nb::class_<Distribution> type(m, "Distribution", nb::is_final());
  define_method(type, "batch_shape", &Distribution::batch_shape);
  define_method(type, "event_shape", &Distribution::event_shape);
  define_method(type, "log_prob", &Distribution::log_prob);
  define_method(type, "prob", &Distribution::prob);
  define_method(type, "sample", &Distribution::sample);
  define_method(type, "cdf", &Distribution::cdf);
  define_method(type, "log_cdf", &Distribution::log_cdf);
  define_method(type, "survival", &Distribution::survival);
  define_method(type, "log_survival", &Distribution::log_survival);
  define_method(type, "quantile", &Distribution::quantile);
  define_method(type, "mean", &Distribution::mean);
  define_method(type, "variance", &Distribution::variance);
  define_method(type, "stddev", &Distribution::stddev);
  define_method(type, "mode", &Distribution::mode);
  define_method(type, "covariance", &Distribution::covariance);
  define_method(type, "entropy", &Distribution::entropy);
  define_method(type, "describe", &Distribution::describe);
  type.def("default_bijector", &Distribution::default_bijector);
  type.def("name", [](const Distribution& self) { return to_python(self.definition().name); });
  type.def(
      "support", [](const Distribution& self) -> Typed<"tuple[Any, Any, Any]"> {
        constexpr std::array kKinds{"continuous", "integer", "mixed"};
        const Support set = self.support();
        return nb::make_tuple(operand_to_python(set.low), operand_to_python(set.high),
                              kKinds.at(static_cast<std::size_t>(set.kind)));
      });
  type.def(
      "parameters", [](const Distribution& self) -> Typed<"dict[str, Any]"> {
        nb::dict all;
        for (const auto& [name, value] : self.definition().parameters) {
          if (!name.empty()) all[name.c_str()] = operand_to_python(value);
        }
        return all;
      });
  type.def(
      "parts", [](const Distribution& self) -> Typed<"list[Distribution]"> {
        nb::list all;
        for (const Distribution& each : self.definition().parts)
          all.append(nb::cast(Distribution(each)));
        return all;
      });
  // The instance of a subclass that defined it, or None.
  type.def("owner", [](const Distribution& self) -> AnyResult {
    const void* owner = self.definition().context.get();
    return owner != nullptr ? nb::borrow(static_cast<const PyObject*>(owner)) : nb::none();
  });
}

void bind_combinators(nb::module_& families) {
  using namespace distributions;
  families.def(
      "independent",
      [](const Distribution& base, const Object<int64_t>& rank) {
        return independent(base, Argument{"Independent", rank}.as<int64_t>());
      },
      nb::arg(), nb::arg().none());
  families.def("transformed", transformed);
  families.def("mixture", [](const Distribution& weights, const Distribution& components) {
    return mixture(weights, components);
  });
  families.def("mixture",
               [](const Distribution& weights, const nb::typed<nb::list, Distribution>& list) {
                 return mixture(weights, each_of(list));
               });
  const auto bounded = [&](const char* function, Name name, auto factory) {
    families.def(function, [=](const Distribution& base, const Object<Operand>& low,
                               const Object<Operand>& high) {
      return factory(base, Argument{name, low}.as<Operand>(), Argument{name, high}.as<Operand>());
    });
  };
  bounded("truncated", "Truncated", truncated);
  bounded("censored", "Censored", censored);
}

void bind_divergences(nb::module_& m) {
  m.def("kl_divergence", [](const Distribution& p, const Distribution& q) {
    return to_python(kl_divergence(p, q));
  });
  m.def("register_kl", [](const char* first, const char* second,
                          const Typed<"Callable[[Distribution, Distribution], ArrayLike]">& given) {
    distributions::register_kl(
        first, second, [rule = hold(given)](const Distribution& p, const Distribution& q) {
          const WithGil gil;
          const nb::object result = nb::handle(rule.get())(Distribution(p), Distribution(q));
          return asarray(Argument{"kl_divergence", result}.as<Operand>());
        });
  });
}

}  // namespace

void bind_distributions(nb::module_& m) {
  using namespace distributions;
  bind_distribution_class(m);
  bind_divergences(m);
  nb::module_ families = m.def_submodule("families");
  families.def("define", define_distribution);
  bind_combinators(families);
  define_factory(families, "normal", "Normal", normal);
  define_factory(families, "student_t", "StudentT", student_t);
  define_factory(families, "cauchy", "Cauchy", cauchy);
  define_factory(families, "laplace", "Laplace", laplace);
  define_factory(families, "gumbel", "Gumbel", gumbel);
  define_factory(families, "half_normal", "HalfNormal", half_normal);
  define_factory(families, "half_cauchy", "HalfCauchy", half_cauchy);
  define_factory(families, "log_normal", "LogNormal", log_normal);
  define_factory(families, "exponential", "Exponential", exponential);
  define_factory(families, "gamma", "Gamma", distributions::gamma);
  define_factory(families, "inverse_gamma", "InverseGamma", inverse_gamma);
  define_factory(families, "beta", "Beta", beta);
  define_factory(families, "uniform", "Uniform", uniform);
  define_factory(families, "von_mises", "VonMises", von_mises);
  define_factory(families, "dirichlet", "Dirichlet", dirichlet);
  define_factory(families, "multivariate_normal", "MultivariateNormal", multivariate_normal);
  define_factory(families, "multivariate_normal_tril", "MultivariateNormal",
                 multivariate_normal_tril);
  define_factory(families, "lkj_cholesky", "LKJCholesky", lkj_cholesky);
  define_factory(families, "bernoulli", "Bernoulli", bernoulli);
  define_factory(families, "bernoulli_logits", "Bernoulli", bernoulli_logits);
  define_factory(families, "binomial", "Binomial", binomial);
  define_factory(families, "binomial_logits", "Binomial", binomial_logits);
  define_factory(families, "poisson", "Poisson", poisson);
  define_factory(families, "poisson_log", "Poisson", poisson_log);
  define_factory(families, "negative_binomial", "NegativeBinomial", negative_binomial);
  define_factory(families, "negative_binomial_probs", "NegativeBinomial", negative_binomial_probs);
  define_factory(families, "categorical", "Categorical", categorical);
  define_factory(families, "categorical_logits", "Categorical", categorical_logits);
  define_factory(families, "multinomial", "Multinomial", multinomial);
  define_factory(families, "multinomial_logits", "Multinomial", multinomial_logits);
  define_factory(families, "logistic", "Logistic", logistic);
  define_factory(families, "half_student_t", "HalfStudentT", half_student_t);
  define_factory(families, "chi_squared", "ChiSquared", chi_squared);
  define_factory(families, "weibull", "Weibull", weibull);
  define_factory(families, "pareto", "Pareto", pareto);
  define_factory(families, "multivariate_normal_diag", "MultivariateNormalDiag",
                 multivariate_normal_diag);
  define_factory(families, "beta_binomial", "BetaBinomial", beta_binomial);
  define_factory(families, "geometric", "Geometric", geometric);
  define_factory(families, "geometric_logits", "Geometric", geometric_logits);
  define_factory(families, "ordered_logistic", "OrderedLogistic", ordered_logistic);
}

}  // namespace tindra::python
