// The distributions of a count that has no bound.
#include "prob/families/counts.h"

namespace tindra::distributions {
namespace {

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

Methods poisson_methods(Term (*rate)(const Term&), Term (*log_rate)(const Term&)) {
  const auto entropy = [=](const Terms& p) {
    const Term mean = per_event(rate(p[0])), log_mean = per_event(log_rate(p[0]));
    return entropy_near(rate(p[0]), rate(p[0]), [&](const Term& k) {
      return log_events(k, mean, log_mean, times_log(k, log_mean));
    });
  };
  return {.support = {0, kInfinity, Kind::Integer},
          .tails =
              [=](const Term& k, const Terms& p) {
                return gamma_tails(k + 1, rate(p[0]), log_rate(p[0])).swapped();
              },
          .mean = [=](const Terms& p) { return rate(p[0]); },
          .variance = [=](const Terms& p) { return rate(p[0]); },
          .mode = [=](const Terms& p) { return floor(rate(p[0])); },
          .entropy = entropy};
}

Odds odds_of_mean(const Term& mean, const Term& r) {
  return {mean / (mean + r), r / (mean + r), -log1p_ratio(r, mean), -log1p_ratio(mean, r)};
}

// Of the successes before so many failures as the parameter at `place` says.
Methods negative_binomial_methods(std::size_t place, Odds (*odds)(const Terms&)) {
  const auto mean = [=](const Terms& p) { return p[place] * odds(p).success / odds(p).failure; };
  const auto mode = [=](const Terms& p) {
    return where(p[place] > 1, floor(mean(p) * (1 - 1 / p[place])), 0);
  };
  return {.support = {0, kInfinity, Kind::Integer},
          .tails = [=](const Term& k,
                       const Terms& p) { return beta_tails(k + 1, p[place], odds(p)).swapped(); },
          .mean = mean,
          .variance = [=](const Terms& p) { return mean(p) / odds(p).failure; },
          .mode = mode};
}

Distribution first_success(Chance chance, const Operand& value) {
  Parameter parameter = chance.parameter(value);
  if (!chance.is_logit) parameter.range = Range::AboveZero;
  const auto log_prob = [=](const Term& x, const Terms& p) {
    return on_counts(x, kInfinity, [&](const Term& k) {
      return unless_impossible(chance.is_certain(p[0]),
                               chance.log_success(p[0]) + times_log(k, chance.log_failure(p[0])));
    });
  };
  const auto tails = [=](const Term& k, const Terms& p) -> Tails {
    return special::from_one_tail(asarray(true), ((k + 1) * chance.log_failure(p[0])).array());
  };
  return define(
      {"Geometric", {parameter}, log_prob, {}},
      {.support = {0, kInfinity, Kind::Integer},
       .tails = tails,
       .quantile = [=](const Tails& t,
                       const Terms& p) { return -floor(-t.upper / chance.log_failure(p[0])) - 1; },
       .mean = [=](const Terms& p) { return chance.failure(p[0]) / chance.success(p[0]); },
       .stddev = [=](const Terms& p) { return sqrt(chance.failure(p[0])) / chance.success(p[0]); },
       .mode = always(0),
       .entropy = [=](const Terms& p) { return chance.entropy(p[0]) / chance.success(p[0]); }});
}

}  // namespace

Distribution geometric(const Operand& probs) { return first_success(kProbs, probs); }
Distribution geometric_logits(const Operand& logits) { return first_success(kLogits, logits); }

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
       [](Source& source, const Terms& p) -> Term { return draw_poisson(source, p[0]); }},
      poisson_methods([](const Term& x) { return x; }, [](const Term& x) { return log(x); }));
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
       [](Source& source, const Terms& p) -> Term { return draw_poisson(source, exp(p[0])); }},
      poisson_methods([](const Term& x) { return exp(x); }, [](const Term& x) { return x; }));
}

// Of the orders of k successes and r failures, a share of r / (k + r) end in a failure.
Distribution negative_binomial(const Operand& mean, const Operand& concentration) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    const Term &mean = p[0], &r = p[1];
    return on_counts(x, kInfinity, [&](const Term& k) {
      const auto of_many = [&] {
        const Odds odds = odds_of_mean(mean, r);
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
       [](Source& source, const Terms& p) { return draw_mixture(source, p[1], p[0] / p[1]); }},
      negative_binomial_methods(1, [](const Terms& p) { return odds_of_mean(p[0], p[1]); }));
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
                 }},
                negative_binomial_methods(0, [](const Terms& p) { return kProbs.odds(p[1]); }));
}

}  // namespace tindra::distributions
