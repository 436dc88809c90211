// The distributions of one count.
#include "ops/support.h"
#include "prob/deviance.h"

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
  [[nodiscard]] Term log_success(const Term& x) const {
    return is_logit ? where(x > 0, 0, x) - log1p(exp(where(x > 0, -x, x))) : log(x);
  }
  [[nodiscard]] Term log_failure(const Term& x) const {
    return is_logit ? log_success(-x) : log1p(-x);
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

constexpr Chance kProbs{false}, kLogits{true};

Distribution one_trial(Chance chance, const Operand& value) {
  const auto log_prob = [=](const Term& x, const Terms& p) {
    return on_counts(x, 1, [&](const Term& k) {
      return unless_impossible(chance.is_certain(p[0]), chance.sequence(k, 1, p[0]));
    });
  };
  const auto sample = [=](Source& source, const Terms& p) -> Term {
    // The uniform is finest near 0, so it is compared with the smaller chance.
    const Term u = source.uniform(), yes = chance.success(p[0]), no = chance.failure(p[0]);
    return where(yes < no, where(u < yes, 1, 0), where(u < no, 0, 1)).integers();
  };
  return define({"Bernoulli", {chance.parameter(value)}, log_prob, sample});
}

// The chances of a success and of a failure, and their logarithms.
struct Odds {
  Term success, failure, log_success, log_failure;
};

// The binomial log mass, where the mean number of successes exceeds theirs by `excess`.
Term log_binomial_mass(const Term& successes, const Term& failures, const Odds& odds,
                       const Term& excess) {
  const Term n = successes + failures;
  const Term orders =
      (log_factorial_excess(n) - log_factorial_excess(successes)) - log_factorial_excess(failures);
  return orders - deviance(successes, {n * odds.success, log(n) + odds.log_success, excess}) -
         deviance(failures, {n * odds.failure, log(n) + odds.log_failure, -excess});
}

Term log_binomial_mass(const Term& successes, const Term& failures, Chance chance, const Term& x) {
  const Odds odds{chance.success(x), chance.failure(x), chance.log_success(x),
                  chance.log_failure(x)};
  return log_binomial_mass(successes, failures, odds,
                           failures * odds.success - successes * odds.failure);
}

Distribution trials(Chance chance, const Operand& total_count, const Operand& value) {
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Term& n = p[0];
    return on_counts(x, n, [&](const Term& k) {
      const auto of_many = [&] {
        const Term failures = count_difference(n, x);
        return unless(failures < 0, log_binomial_mass(k, failures, chance, p[1]));
      };
      const auto of_few = [&] {
        return (lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)) + chance.sequence(k, n, p[1]);
      };
      return unless_impossible(chance.is_certain(p[1]), either(is_many(n), of_many, of_few));
    });
  };
  const auto sample = [=](Source& source, const Terms& p) -> Term {
    return draw_binomial(source, p[0], chance.success(p[1]), chance.failure(p[1]));
  };
  return define({"Binomial",
                 {{"total_count", total_count, Range::Count}, chance.parameter(value)},
                 log_prob,
                 sample});
}

// `power` is k log(rate).
Term log_events(const Term& k, const Term& rate, const Term& log_rate, const Term& power) {
  return either(
      is_many(k),
      [&] {
        return log_poisson_mass(k, {rate, log_rate, rate - k});
      },
      [&] { return power - rate - lgamma(k + 1); });
}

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
    return on_counts(x, kInfinity, [&](const Term& k) {
      return unless_impossible(p[0] <= 0, log_events(k, p[0], log(p[0]), xlogy(k, p[0])));
    });
  };
  return define(
      {"Poisson",
       {{"rate", rate, Range::NonNegative}},
       log_prob,
       [](Source& source, const Terms& p) -> Term { return draw_poisson(source, p[0]); }});
}

Distribution poisson_log(const Operand& log_rate) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    return on_counts(x, kInfinity, [&](const Term& k) {
      return log_events(k, exp(p[0]), p[0], times_log(k, p[0]));
    });
  };
  return define(
      {"Poisson",
       {{"log_rate", log_rate, Range::Real}},
       log_prob,
       [](Source& source, const Terms& p) -> Term { return draw_poisson(source, exp(p[0])); }});
}

// Of the orders of k successes and r failures, a share of r / (k + r) end in a failure.
Distribution negative_binomial(const Operand& mean, const Operand& concentration) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    const Term &mean = p[0], &r = p[1];
    return on_counts(x, kInfinity, [&](const Term& k) {
      const auto of_many = [&] {
        const Odds odds{mean / (mean + r), r / (mean + r), -log1p_ratio(r, mean),
                        -log1p_ratio(mean, r)};
        return log_binomial_mass(k, r, odds, (mean - k) * odds.failure) - log1p_ratio(k, r);
      };
      const auto of_few = [&] {
        return log_rising_excess(r, k) - lgamma(k + 1) + xlogy(k, mean) -
               (k + r) * log1p_ratio(mean, r);
      };
      return unless_impossible(mean <= 0, either(is_many(k), of_many, of_few));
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
      const Term& r = p[0];
      const auto of_many = [&] {
        return log_binomial_mass(k, r, kProbs, p[1]) - log1p_ratio(k, r);
      };
      const auto of_few = [&] {
        return (lgamma(k + r) - lgamma(r) - lgamma(k + 1)) + xlogy(k, p[1]) + r * log1p(-p[1]);
      };
      return unless_impossible(p[1] <= 0, either(is_many(k) | is_many(r), of_many, of_few));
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
