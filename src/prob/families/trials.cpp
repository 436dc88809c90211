// The distributions of the successes in a fixed number of trials.
#include <algorithm>

#include "prob/families/counts.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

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
  return define(
      {"Bernoulli", {chance.parameter(value)}, log_prob, sample},
      {.support = {0, 1, Kind::Integer},
       .tails =
           [=](const Term&, const Terms& p) {
             return Tails(chance.log_failure(p[0]), chance.log_success(p[0]));
           },
       .quantile = [=](const Tails& t,
                       const Terms& p) { return where(t.upper < chance.log_success(p[0]), 1, 0); },
       .mean = [=](const Terms& p) { return chance.success(p[0]); },
       .variance = [=](const Terms& p) { return chance.success(p[0]) * chance.failure(p[0]); },
       .mode = [=](const Terms& p) { return where(chance.success(p[0]) > 0.5, 1, 0); },
       .entropy = [=](const Terms& p) { return chance.entropy(p[0]); }});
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
  const auto mean = [=](const Terms& p) { return p[0] * chance.success(p[1]); };
  const auto variance = [=](const Terms& p) { return mean(p) * chance.failure(p[1]); };
  const auto mode = [=](const Terms& p) {
    const Term k = floor((p[0] + 1) * chance.success(p[1]));
    return where(k > p[0], p[0], k);
  };
  const auto entropy = [=](const Terms& p) {
    // The rarer outcome is counted, since a large count may not be a float.
    const Term rarer =
        chance.is_logit ? where(p[1] > 0, -p[1], p[1]) : where(p[1] > 0.5, 1 - p[1], p[1]);
    return entropy_near(mean({p[0], rarer}), variance(p), [&](const Term& k) {
      return log_prob(k, {per_event(p[0]), per_event(rarer)});
    });
  };
  return define({"Binomial",
                 {{"total_count", total_count, Range::Count}, chance.parameter(value)},
                 log_prob,
                 sample},
                {.support = {0, total_count, Kind::Integer},
                 .tails =
                     [=](const Term& k, const Terms& p) {
                       return beta_tails(k + 1, p[0] - k, chance.odds(p[1])).swapped();
                     },
                 .mean = mean,
                 .variance = variance,
                 .mode = mode,
                 .entropy = entropy});
}

Term log_beta_binomial_mass(const Term& x, const Term& n, const Term& a, const Term& b) {
  return on_counts(x, n, [&](const Term& k) {
    const Term failures = count_difference(n, x);
    // By Bayes's rule it is the likelihood times the prior over the posterior, at any chance.
    const auto of_many = [&] {
      const auto share = [&](const Term& part) -> Term {
        return stop_gradient((part / (a + b + n)).array());
      };
      const Term yes = share(a + k), no = share(b + failures);
      return log_binomial_mass(k, failures, {yes, no, log(yes), log(no)}, failures * yes - k * no) +
             (log_beta_density(yes, no, a, b) - log_beta_density(yes, no, a + k, b + failures));
    };
    const auto of_few = [&] {
      return (lgamma(n + 1) - lgamma(k + 1) - lgamma(failures + 1)) +
             (log_rising(a, k) + log_rising(b, failures) - log_rising(a + b, n));
    };
    return either(is_many(n), of_many, of_few);
  });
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

Distribution beta_binomial(const Operand& total_count, const Operand& a, const Operand& b) {
  const auto sample = [](Source& source, const Terms& p) -> Term {
    const Term log_odds = draw_log_odds(source, p[1], p[2]);
    return draw_binomial(source, p[0], sigmoid(log_odds), sigmoid(-log_odds));
  };
  Methods methods = summed_methods(total_count, [=](const Terms& p) {
    const auto counts = host_values(total_count);
    if (!counts) {
      fail<UnsupportedError>(
          "BetaBinomial: this method sums over all outcomes, so it needs a total_count ",
          "that is a number or in host memory");
    }
    const auto most = static_cast<int64_t>(counts->empty() ? 0 : std::ranges::max(*counts));
    return log_beta_binomial_mass(positions({most + 1}, 0, default_float()), per_event(p[0]),
                                  per_event(p[1]), per_event(p[2]));
  });
  methods.mean = [](const Terms& p) { return p[0] * (p[1] / (p[1] + p[2])); };
  methods.variance = [](const Terms& p) {
    const Term total = p[1] + p[2];
    return p[0] * (p[1] / total) * (p[2] / total) * ((total + p[0]) / (total + 1));
  };
  return define(
      {"BetaBinomial",
       {{"total_count", total_count, Range::Count},
        {"a", a, Range::Positive},
        {"b", b, Range::Positive}},
       [](const Term& x, const Terms& p) { return log_beta_binomial_mass(x, p[0], p[1], p[2]); },
       sample},
      std::move(methods));
}

}  // namespace tindra::distributions
