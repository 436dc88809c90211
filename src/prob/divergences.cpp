// Kullback-Leibler divergences: the registry, and the rules that it starts with.
#include <map>
#include <mutex>
#include <numbers>

#include "prob/methods.h"
#include "tindra/defaults.h"
#include "tindra/linalg.h"
#include "tindra/special.h"

namespace tindra::distributions {
namespace {

using Rules = std::map<std::pair<std::string, std::string>, KlRule>;
using special::digamma;
using special::lgamma;

Array given(const Distribution& d, Name name) { return as_default_float(d.parameter(name)); }
Array log_quotient(const Distribution& p, const Distribution& q, Name name) {
  return log(given(p, name) / given(q, name));
}
// The distance between the centres, in units of the scale of `q`.
Array centre_gap(const Distribution& p, const Distribution& q) {
  return (given(p, "loc") - given(q, "loc")) / given(q, "scale");
}

Array of_half_normals(const Distribution& p, const Distribution& q) {
  return 0.5 * special::expm1_rest(2 * log_quotient(p, q, "scale"));
}

Array of_normals(const Distribution& p, const Distribution& q) {
  return 0.5 * square(centre_gap(p, q)) + of_half_normals(p, q);
}

Array of_laplaces(const Distribution& p, const Distribution& q) {
  const Array gap = abs(centre_gap(p, q)), log_ratio = log_quotient(p, q, "scale");
  return gap - log_ratio + expm1(log_ratio - gap * exp(-log_ratio));
}

Array of_cauchys(const Distribution& p, const Distribution& q) {
  const Array ratio = given(p, "scale") / given(q, "scale");
  return log1p((square(ratio - 1) + square(centre_gap(p, q))) / (4 * ratio));
}

// Of Gumbels, where the first has `ratio` times the scale of the second, and lies `gap` above it.
Array of_extremes(const Array& ratio, const Array& gap) {
  return std::numbers::egamma * (ratio - 1) - log(ratio) + gap + expm1(lgamma(ratio + 1) - gap);
}

Array of_gumbels(const Distribution& p, const Distribution& q) {
  return of_extremes(given(p, "scale") / given(q, "scale"), centre_gap(p, q));
}

// Minus the logarithm of a Weibull variable is a Gumbel one.
Array of_weibulls(const Distribution& p, const Distribution& q) {
  const Array k = given(q, "concentration");
  return of_extremes(k / given(p, "concentration"), -k * log_quotient(p, q, "scale"));
}

Array of_paretos(const Distribution& p, const Distribution& q) {
  const Array lead = log_quotient(p, q, "scale");
  return where(
      lead < 0, kInfinity,
      given(q, "concentration") * lead + special::expm1_rest(log_quotient(q, p, "concentration")));
}

Array of_uniforms(const Distribution& p, const Distribution& q) {
  const Array is_beyond =
      (given(p, "low") < given(q, "low")) | (given(p, "high") > given(q, "high"));
  return where(is_beyond, kInfinity, q.entropy() - p.entropy());
}

// Of gammas of the concentrations `a` and `b` and one rate.
Array of_concentrations(const Array& a, const Array& b) {
  return (a - b) * digamma(a) - (lgamma(a) - lgamma(b));
}

Array of_gammas(const Distribution& p, const Distribution& q) {
  const auto concentration_and_rate = [](const Distribution& d) -> std::pair<Array, Array> {
    const std::string& name = d.definition().name;
    if (name == "Exponential") return {as_default_float(1), given(d, "rate")};
    if (name == "ChiSquared") return {0.5 * given(d, "df"), as_default_float(0.5)};
    return {given(d, "concentration"), given(d, name == "Gamma" ? "rate" : "scale")};
  };
  const auto [a, first] = concentration_and_rate(p);
  const auto [b, second] = concentration_and_rate(q);
  const Array log_ratio = log(second / first);
  return of_concentrations(a, b) + a * expm1(log_ratio) - b * log_ratio;
}

Array of_betas(const Distribution& p, const Distribution& q) {
  const Array a = given(p, "a"), b = given(p, "b"), c = given(q, "a"), d = given(q, "b");
  return of_concentrations(a, c) + of_concentrations(b, d) - of_concentrations(a + b, c + d);
}

Array of_dirichlets(const Distribution& p, const Distribution& q) {
  const Array a = given(p, "concentration"), b = given(q, "concentration");
  return sum(of_concentrations(a, b), -1) - of_concentrations(sum(a, -1), sum(b, -1));
}

Array of_gaussians(const Distribution& p, const Distribution& q) {
  const auto factor = [](const Distribution& d) {
    const auto& [name, value] = d.definition().parameters[1];
    if (name == "scale_diag") return diagonal_matrices(as_default_float(d.stddev()));
    return name == "covariance" ? linalg::cholesky(as_default_float(value))
                                : tril(as_default_float(value));
  };
  const Array second = factor(q), ratio = linalg::solve_triangular(second, factor(p));
  const Array gap = expand_dims(as_default_float(p.mean() - q.mean()), -1);
  return 0.5 * (sum(square(tril(ratio, -1)), {-2, -1}) +
                sum(square(linalg::solve_triangular(second, gap)), {-2, -1}) +
                sum(special::expm1_rest(2 * log(linalg::diagonal(ratio))), -1));
}

Array of_diagonal_gaussians(const Distribution& p, const Distribution& q) {
  return sum(of_normals(normal(p.mean(), p.stddev()), normal(q.mean(), q.stddev())), -1);
}

Array of_parts(const Distribution& p, const Distribution& q) {
  const Distribution &first = p.definition().parts[0], &second = q.definition().parts[0];
  return sum(kl_divergence(first, second),
             last_axes(p.event_shape().size() - first.event_shape().size()));
}

Array of_choices(const Distribution& p, const Distribution& q) {
  const auto count = static_cast<int64_t>(number_of(p.support().high).value_or(0)) + 1;
  const Array first = log_masses(p, count);
  return sum(where(first == -kInfinity, 0, exp(first) * (first - log_masses(q, count))), -1);
}

Array of_poissons(const Distribution& p, const Distribution& q) {
  const Array k = p.mean(), m = q.mean();
  return where(k == 0, m, special::deviance_of(k, m - k, log(m / k)));
}

Array of_geometrics(const Distribution& p, const Distribution& q) {
  const Array failures = p.mean();
  return p.log_prob(0) - q.log_prob(0) +
         where(failures == 0, 0, failures * (p.log_survival(0) - q.log_survival(0)));
}

Rules first_rules() {
  Rules rules;
  const auto among = [&](std::initializer_list<const char*> names, const KlRule& rule) {
    for (const char* first : names) {
      for (const char* second : names) rules[{first, second}] = rule;
    }
  };
  among({"Normal"}, of_normals);
  among({"LogNormal"}, of_normals);
  among({"HalfNormal"}, of_half_normals);
  among({"Laplace"}, of_laplaces);
  among({"Cauchy"}, of_cauchys);
  among({"Gumbel"}, of_gumbels);
  among({"Weibull"}, of_weibulls);
  among({"Pareto"}, of_paretos);
  among({"Uniform"}, of_uniforms);
  among({"Gamma", "Exponential", "ChiSquared"}, of_gammas);
  among({"InverseGamma"}, of_gammas);
  among({"Beta"}, of_betas);
  among({"Dirichlet"}, of_dirichlets);
  among({"MultivariateNormal", "MultivariateNormalDiag"}, of_gaussians);
  among({"MultivariateNormalDiag"}, of_diagonal_gaussians);
  among({"Independent"}, of_parts);
  among({"Bernoulli", "Categorical", "OrderedLogistic"}, of_choices);
  among({"Poisson"}, of_poissons);
  among({"Geometric"}, of_geometrics);
  return rules;
}

struct Registry {
  std::mutex mutex;
  Rules rules = first_rules();
};

// It is never destroyed, since a rule may belong to an interpreter that has ended by then.
Registry& registry() {
  static auto* const only = new Registry;
  return *only;
}

}  // namespace

void register_kl(const std::string& p, const std::string& q, KlRule rule) {
  const std::scoped_lock lock(registry().mutex);
  registry().rules[{p, q}].swap(rule);  // The earlier one is destroyed outside the lock.
}

Array kl_divergence(const Distribution& p, const Distribution& q) {
  const std::string &first = p.definition().name, &second = q.definition().name;
  const KlRule rule = [&] {
    const std::scoped_lock lock(registry().mutex);
    const auto found = registry().rules.find({first, second});
    return found == registry().rules.end() ? KlRule() : found->second;
  }();
  if (!rule) {
    fail<UnsupportedError>("kl_divergence has no rule for ", first, " and ", second,
                           ". Add one with register_kl");
  }
  if (p.event_shape() != q.event_shape()) {
    fail("kl_divergence: received events of shapes ", p.event_shape(), " and ", q.event_shape(),
         ", expected one shape");
  }
  const Definition both{.name = cat(first, " and ", second), .parts = {p, q}};
  const Shape batch = broadcast_shapes("kl_divergence", p.batch_shape(), q.batch_shape());
  const DType dtype = result_float(both);
  const DefaultFloatScope scope(dtype);
  return fitted(both, "kl_divergence", astype(rule(p, q), dtype), batch);
}

}  // namespace tindra::distributions
