// What the distributions of one count share.
#pragma once

#include "prob/families/deviance.h"

namespace tindra::distributions {

// -inf unless `x` is a count of at most `most`, which is all that `log_mass` is given.
template <class LogMass>
Term on_counts(const Term& x, const Term& most, LogMass log_mass) {
  const Term outside = is_no_count(x) | (most.is(kInfinity) ? x >= most : x > most);
  return unless(outside, log_mass(kept_inside(outside, x, 0)));
}

// The chance of a success, in the form that it was given in.
struct Chance {
  bool is_logit;

  [[nodiscard]] Parameter parameter(const Operand& value) const {
    return {is_logit ? "logits" : "probs", value, is_logit ? Range::Real : Range::Probability};
  }
  [[nodiscard]] Term success(const Term& x) const { return is_logit ? sigmoid(x) : x; }
  [[nodiscard]] Term failure(const Term& x) const { return is_logit ? sigmoid(-x) : 1 - x; }
  [[nodiscard]] Term log_success(const Term& x) const {
    return is_logit ? where(x > 0, 0, x) - log1p(exp(where(x > 0, -x, x))) : log(x);
  }
  [[nodiscard]] Term log_failure(const Term& x) const {
    return is_logit ? log_success(-x) : log1p(-x);
  }
  [[nodiscard]] Odds odds(const Term& x) const {
    return {success(x), failure(x), log_success(x), log_failure(x)};
  }
  // Of one trial.
  [[nodiscard]] Term entropy(const Term& x) const {
    return -times_log(success(x), log_success(x)) - times_log(failure(x), log_failure(x));
  }
  // Where an outcome is impossible although the parameter is finite.
  [[nodiscard]] Term is_certain(const Term& x) const { return is_logit ? 0 : (x <= 0) | (x >= 1); }

  // The log chance of one sequence of `k` successes in `n` trials.
  [[nodiscard]] Term sequence(const Term& k, const Term& n, const Term& x) const {
    if (!is_logit) return xlogy(k, x) + xlog1my(n - k, x);
    // Each trial has the likelier outcome's chance, times exp(-|x|) if it went the other way.
    const Term favoured = x > 0, minus_size = where(favoured, -x, x);
    return times_log(where(favoured, n - k, k), minus_size) - n * log1p(exp(minus_size));
  }
};

inline constexpr Chance kProbs{false}, kLogits{true};

// The binomial log mass, where the mean number of successes exceeds theirs by `excess`.
inline Term log_binomial_mass(const Term& successes, const Term& failures, const Odds& odds,
                              const Term& excess) {
  const Term n = successes + failures;
  const Term orders =
      (log_factorial_excess(n) - log_factorial_excess(successes)) - log_factorial_excess(failures);
  return orders - deviance(successes, {n * odds.success, log(n) + odds.log_success, excess}) -
         deviance(failures, {n * odds.failure, log(n) + odds.log_failure, -excess});
}

inline Term log_binomial_mass(const Term& successes, const Term& failures, Chance chance,
                              const Term& x) {
  const Odds odds = chance.odds(x);
  return log_binomial_mass(successes, failures, odds,
                           failures * odds.success - successes * odds.failure);
}

// The methods of a distribution of 0, 1, ... up to `high`, from its log masses along a last axis.
Methods summed_methods(const Operand& high, const Formula& log_masses);

// The entropy of a count whose tails fall faster than exponentially. `log_mass` is given counts
// along a new last axis.
Term entropy_near(const Term& mean, const Term& variance,
                  FunctionRef<Term(const Term& k)> log_mass);

}  // namespace tindra::distributions
