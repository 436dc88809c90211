// The distributions of one count.
#include "array/ops/support.h"
#include "mcmc/distributions/definition.h"
#include "mcmc/distributions/gammas.h"

namespace tindra::distributions {
namespace {

// -inf unless `x` is a count of at most `most`, which is all that `log_mass` is given.
template <class LogMass>
Term on_counts(const Term& x, const Term& most, LogMass log_mass) {
  const Term outside = is_no_count(x) | (x > most);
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

  // The log chance of one sequence of `k` successes in `n` trials.
  [[nodiscard]] Term sequence(const Term& k, const Term& n, const Term& x) const {
    if (!is_logit) return xlogy(k, x) + xlog1my(n - k, x);
    // Each trial has the likelier outcome's chance, times exp(-|x|) if it went the other way.
    const Term favoured = x > 0, minus_size = where(favoured, -x, x);
    return times_log(where(favoured, n - k, k), minus_size) - n * log1p(exp(minus_size));
  }
};

constexpr Chance kProbs{false}, kLogits{true};

Distribution one_trial(Chance chance, const Operand& value) {
  const auto log_prob = [=](const Term& x, const Terms& p) {
    return on_counts(x, 1, [&](const Term& k) { return chance.sequence(k, 1, p[0]); });
  };
  const auto sample = [=](Source& source, const Terms& p) -> Term {
    // The uniform is finest near 0, so it is compared with the smaller chance.
    const Term u = source.uniform(), yes = chance.success(p[0]), no = chance.failure(p[0]);
    return where(yes < no, where(u < yes, 1, 0), where(u < no, 0, 1)).integers();
  };
  return define({"Bernoulli", {chance.parameter(value)}, log_prob, sample});
}

Term log_choose(const Term& n, const Term& k) {
  if (is_large(n).is(0)) return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
  const Term fewer = where(k < n - k, k, n - k);
  return log_rising(n - fewer + 1, fewer) - lgamma(fewer + 1);
}

Distribution trials(Chance chance, const Operand& total_count, const Operand& value) {
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Term& n = p[0];
    return on_counts(x, n,
                     [&](const Term& k) { return log_choose(n, k) + chance.sequence(k, n, p[1]); });
  };
  const auto sample = [=](Source& source, const Terms& p) -> Term {
    return draw_binomial(source, p[0], chance.success(p[1]), chance.failure(p[1]));
  };
  return define({"Binomial",
                 {{"total_count", total_count, Range::Count}, chance.parameter(value)},
                 log_prob,
                 sample});
}

// The log of the number of ways to mix k successes with all but the last of r failures.
Term log_orders(const Term& k, const Term& r) { return log_rising(r, k) - lgamma(k + 1); }

Term draw_mixture(Source& source, const Term& concentration, const Term& odds) {
  return draw_poisson(source, draw_gamma(source, concentration).value() * odds);
}

}  // namespace

Distribution bernoulli(const Operand& probs) { return one_trial(kProbs, probs); }
Distribution bernoulli_logits(const Operand& logits) { return one_trial(kLogits, logits); }

Distribution binomial(const Operand& total_count, const Operand& probs) {
  return trials(kProbs, total_count, probs);
}
Distribution binomial_logits(const Operand& total_count, const Operand& logits) {
  return trials(kLogits, total_count, logits);
}

Distribution poisson(const Operand& rate) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    return on_counts(x, kInfinity,
                     [&](const Term& k) { return xlogy(k, p[0]) - p[0] - lgamma(k + 1); });
  };
  return define(
      {"Poisson",
       {{"rate", rate, Range::NonNegative}},
       log_prob,
       [](Source& source, const Terms& p) -> Term { return draw_poisson(source, p[0]); }});
}

Distribution poisson_log(const Operand& log_rate) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    return on_counts(x, kInfinity,
                     [&](const Term& k) { return times_log(k, p[0]) - exp(p[0]) - lgamma(k + 1); });
  };
  return define(
      {"Poisson",
       {{"log_rate", log_rate, Range::Real}},
       log_prob,
       [](Source& source, const Terms& p) -> Term { return draw_poisson(source, exp(p[0])); }});
}

Distribution negative_binomial(const Operand& mean, const Operand& concentration) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    const Term& r = p[1];
    return on_counts(x, kInfinity, [&](const Term& k) {
      return log_rising_excess(r, k) - lgamma(k + 1) + xlogy(k, p[0]) - (k + r) * log1p(p[0] / r);
    });
  };
  return define(
      {"NegativeBinomial",
       {{"mean", mean, Range::NonNegative}, {"concentration", concentration, Range::Scale}},
       log_prob,
       [](Source& source, const Terms& p) { return draw_mixture(source, p[1], p[0] / p[1]); }});
}

Distribution negative_binomial_probs(const Operand& total_count, const Operand& probs) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    return on_counts(x, kInfinity, [&](const Term& k) {
      return log_orders(k, p[0]) + xlogy(k, p[1]) + p[0] * log1p(-p[1]);
    });
  };
  return define({"NegativeBinomial",
                 {{"total_count", total_count, Range::Positive}, {"probs", probs, Range::BelowOne}},
                 log_prob,
                 [](Source& source, const Terms& p) {
                   return draw_mixture(source, p[0], p[1] / (1 - p[1]));
                 }});
}

}  // namespace tindra::distributions
