// Sums of lgammas that would cancel at large arguments, where the rounding error makes false modes
// for a sampler to fall into. Stirling's series lets the large parts cancel on paper instead.
#pragma once

#include "prob/families/family.h"
#include "tindra/defaults.h"
#include "tindra/special.h"

namespace tindra::distributions {

// From here on two terms of the series are as exact as a difference of lgammas.
inline double least_large() { return default_float() == DType::Float64 ? 100 : 10; }
inline Term is_large(const Term& a) { return a >= least_large(); }

// lgamma(a) less (a - 1/2) log a - a + log(2 pi) / 2, for a large `a`.
inline Term series_rest(const Term& a) {
  const Term r = 1 / a;
  return r * (1.0 / 12 - r * r * (1.0 / 360));
}

template <class Plain, class Series>
Term by_size(const Term& a, Plain plain, Series series) {
  return either(
      is_large(a), [&] { return series(a); }, [&] { return plain(a); });
}

// lgamma(a) - (a log a - a), for a large `a`.
inline Term lgamma_excess(const Term& a) { return kLogRootTwoPi - 0.5 * log(a) + series_rest(a); }

// lgamma(a + k) - lgamma(a) - k log a, which tends to 0 as `a` grows.
inline Term log_rising_excess(const Term& a, const Term& k) {
  return by_size(
      a, [&](const Term& r) { return lgamma(k + r) - lgamma(r) - k * log(r); },
      [&](const Term& r) {
        return ((k + r - 0.5) * log1p(k / r) - k) + (series_rest(k + r) - series_rest(r));
      });
}

// lgamma(a + k) - lgamma(a).
inline Term log_rising(const Term& a, const Term& k) {
  if (is_large(a).is(0)) return lgamma(k + a) - lgamma(a);
  return log_rising_excess(a, k) + k * log(a);
}

// The gamma density at x >= 0. For a large `a` it is written in the ratio t of `x` to the mean, as
// a (log t - (t - 1)) and small terms, which rounding t cannot make positive.
inline Term log_gamma_density(const Term& x, const Term& a, const Term& rate) {
  const Term large = is_large(a);
  const Term constant = by_size(
      a, [&](const Term& r) { return r * log(rate) - lgamma(r); },
      [&](const Term& r) { return log(rate) - log(r) - lgamma_excess(r); });
  const Term t = x * (where(large, rate, 1) / where(large, a, 1));
  // Far below the mean the ratio may underflow, where its logarithm does not.
  const Term power =
      where(large & (t < 1e-30), (a - 1) * (log(x) + (log(rate) - log(a))), xlogy(a - 1, t));
  const Term fall = where(large, a, rate) * (t - where(large, 1, 0));
  return where(large & equals(t, kInfinity), -kInfinity, constant + (power - fall));
}

// What makes a Dirichlet density of its shares' gamma densities, whose rate is the `total`.
inline Term log_share_constant(const Term& total) {
  return by_size(
      total, [](const Term& r) { return lgamma(r) - r * (log(r) - 1); }, lgamma_excess);
}

// The beta density at x = 1 - y, for any `a` and `b`.
inline Term log_beta_density(const Term& x, const Term& y, const Term& a, const Term& b) {
  const Term total = a + b;
  return log_share_constant(total) + log_gamma_density(x, a, total) +
         log_gamma_density(y, b, total);
}

inline Term digamma_of(const Term& a) { return special::digamma(a.array()); }

// The entropy of the gamma distribution with rate 1.
inline Term gamma_entropy(const Term& a) {
  return by_size(
      a, [](const Term& k) { return k + lgamma(k) + (1 - k) * digamma_of(k); },
      [](const Term& k) {
        const Term r = 1 / k;
        const Term rest = 1.0 / 12 + r * (1.0 / 90 - r * (1.0 / 120 + r * (1.0 / 210)));
        return (kLogRootTwoPi + 0.5) + 0.5 * log(k) - r * (1.0 / 3 + r * rest);
      });
}

inline Tails gamma_tails(const Term& a, const Term& x, const Term& log_x) {
  const Tails tails = special::log_gamma_tails(a.array(), x.array(), log_x.array());
  const Term is_past = equals(x, kInfinity);
  return {where(is_past, 0, tails.lower), where(is_past, -kInfinity, tails.upper)};
}

// The chances of a success and of a failure, and their logarithms.
struct Odds {
  Term success, failure, log_success, log_failure;
};

// Of the beta distribution, at the chance of a success.
inline Tails beta_tails(const Term& a, const Term& b, const Odds& x) {
  return special::log_beta_tails(a.array(), b.array(), {x.success.array(), x.log_success.array()},
                                 {x.failure.array(), x.log_failure.array()});
}

}  // namespace tindra::distributions
