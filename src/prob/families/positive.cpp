// The gamma distribution with its kin, and the distributions of lifetimes.
#include <numbers>

#include "prob/families/gammas.h"
#include "prob/families/standard.h"

namespace tindra::distributions {
namespace {

// A gamma distribution, whose concentration `a` and `rate` follow from the parameters.
Distribution gamma_of(Name name, std::vector<Parameter> parameters, Term (*a)(const Terms&),
                      Term (*rate)(const Terms&)) {
  const auto log_prob = [=](const Term& x, const Terms& p) {
    const Term outside = (x < 0) | equals(x, kInfinity), y = kept_inside(outside, x, 1);
    return unless(outside, unless_impossible(x <= 0, log_gamma_density(y, a(p), rate(p))));
  };
  const auto sample = [=](Source& source, const Terms& p) {
    return above_zero(draw_gamma(source, a(p)).over(rate(p)));
  };
  return define({name, std::move(parameters), log_prob, sample},
                {.support = {0},
                 .tails =
                     [=](const Term& x, const Terms& p) {
                       return gamma_tails(a(p), x * rate(p), log(x) + log(rate(p)));
                     },
                 .mean = [=](const Terms& p) { return a(p) / rate(p); },
                 .stddev = [=](const Terms& p) { return sqrt(a(p)) / rate(p); },
                 .mode = [=](const Terms& p) { return where(a(p) > 1, (a(p) - 1) / rate(p), 0); },
                 .entropy = [=](const Terms& p) { return gamma_entropy(a(p)) - log(rate(p)); }});
}

// lgamma(1 + x), which keeps the digits of a small `x`.
Term log_factorial(const Term& x) { return special::lgamma_rise(Term(1).array(), x.array()); }

// log(x / scale), which is precise where they are close.
Term log_over(const Term& x, const Term& scale) {
  const Term excess = (x - scale) / scale;
  return where(abs(excess) < 0.5, log1p(excess), log(x) - log(scale));
}

}  // namespace

Distribution exponential(const Operand& rate) {
  return define({"Exponential",
                 {{"rate", rate, Range::Scale}},
                 [](const Term& x, const Terms& p) { return unless(x < 0, log(p[0]) - p[0] * x); },
                 [](Source& source, const Terms& p) { return -log(source.uniform()) / p[0]; }},
                {.support = {0},
                 .tails = [](const Term& x,
                             const Terms& p) { return hazard_tails(x * p[0], log(x) + log(p[0])); },
                 .quantile = [](const Tails& t, const Terms& p) { return -t.upper / p[0]; },
                 .mean = [](const Terms& p) { return 1 / p[0]; },
                 .stddev = [](const Terms& p) { return 1 / p[0]; },
                 .mode = always(0),
                 .entropy = [](const Terms& p) { return 1 - log(p[0]); }});
}

Distribution gamma(const Operand& concentration, const Operand& rate) {
  return gamma_of(
      "Gamma", {{"concentration", concentration, Range::Positive}, {"rate", rate, Range::Scale}},
      [](const Terms& p) { return p[0]; }, [](const Terms& p) { return p[1]; });
}

Distribution chi_squared(const Operand& df) {
  return gamma_of(
      "ChiSquared", {{"df", df, Range::Positive}}, [](const Terms& p) { return 0.5 * p[0]; },
      [](const Terms&) { return Term(0.5); });
}

Distribution inverse_gamma(const Operand& concentration, const Operand& scale) {
  return define(
      {"InverseGamma",
       {{"concentration", concentration, Range::Positive}, {"scale", scale, Range::Scale}},
       [](const Term& x, const Terms& p) {
         const Term outside = x <= 0, y = kept_inside(outside, x, 1);
         const auto of_reciprocal = [&] {
           return log_gamma_density(1 / y, p[0], p[1]) - 2 * log(y);
         };
         const auto plain = [&] {
           return (p[0] * log(p[1]) - lgamma(p[0])) - (p[0] + 1) * log(y) - p[1] / y;
         };
         return unless(outside, either(is_large(p[0]), of_reciprocal, plain));
       },
       [](Source& source, const Terms& p) {
         return 1 / above_zero(draw_gamma(source, p[0]).over(p[1]));
       }},
      {.support = {0},
       .tails =
           [](const Term& x, const Terms& p) {
             return gamma_tails(p[0], p[1] / x, log(p[1]) - log(x)).swapped();
           },
       .mean = [](const Terms& p) { return where(p[0] > 1, p[1] / (p[0] - 1), kInfinity); },
       .stddev =
           [](const Terms& p) {
             return where(p[0] > 2, p[1] / (p[0] - 1) / sqrt(p[0] - 2), kInfinity);
           },
       .mode = [](const Terms& p) { return p[1] / (p[0] + 1); },
       .entropy =
           [](const Terms& p) { return gamma_entropy(p[0]) - 2 * digamma_of(p[0]) + log(p[1]); }});
}

Distribution weibull(const Operand& concentration, const Operand& scale) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    const Term &k = p[0], outside = (x < 0) | equals(x, kInfinity), at_zero = equals(x, 0);
    const Term log_ratio = log(kept_inside(outside | at_zero, x, 1)) - log(p[1]);
    const Term start = where(k < 1, kInfinity, where(k > 1, -kInfinity, 0));
    const Term shape = where(at_zero, start, (k - 1) * log_ratio - exp(k * log_ratio));
    return unless(outside, unless_impossible(at_zero, (log(k) - log(p[1])) + shape));
  };
  const auto sample = [](Source& source, const Terms& p) {
    return above_zero(p[1] * exp(log(source.exponential()) / p[0]));
  };
  const auto tails = [](const Term& x, const Terms& p) {
    const Term log_hazard = p[0] * log_over(x, p[1]);
    return hazard_tails(exp(log_hazard), log_hazard);
  };
  const auto stddev = [](const Terms& p) {
    const Term first = log_factorial(1 / p[0]), second = log_factorial(2 / p[0]);
    return p[1] * exp(0.5 * second) * sqrt(-expm1(2 * first - second));
  };
  return define(
      {"Weibull",
       {{"concentration", concentration, Range::Scale}, {"scale", scale, Range::Scale}},
       log_prob,
       sample},
      {.support = {0},
       .tails = tails,
       .quantile = [](const Tails& t,
                      const Terms& p) { return p[1] * exp(log_hazard_of(t) / p[0]); },
       .mean = [](const Terms& p) { return p[1] * exp(log_factorial(1 / p[0])); },
       .stddev = stddev,
       .mode =
           [](const Terms& p) { return where(p[0] > 1, p[1] * exp(log1p(-1 / p[0]) / p[0]), 0); },
       .entropy =
           [](const Terms& p) {
             return std::numbers::egamma * (1 - 1 / p[0]) + 1 + log(p[1]) - log(p[0]);
           }});
}

Distribution pareto(const Operand& concentration, const Operand& scale) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    return unless(x < p[1], (log(p[0]) - log(p[1])) - (p[0] + 1) * log_over(x, p[1]));
  };
  const auto tails = [](const Term& x, const Terms& p) {
    const Term hazard = p[0] * log_over(x, p[1]);
    return hazard_tails(hazard, log(hazard));
  };
  const auto stddev = [](const Terms& p) {
    return where(p[0] > 2, p[1] / (p[0] - 1) * sqrt(p[0] / (p[0] - 2)), kInfinity);
  };
  return define(
      {"Pareto",
       {{"concentration", concentration, Range::Scale}, {"scale", scale, Range::Scale}},
       log_prob,
       [](Source& source, const Terms& p) { return p[1] * exp(-log(source.uniform()) / p[0]); }},
      {.support = {scale},
       .tails = tails,
       .quantile = [](const Tails& t, const Terms& p) { return p[1] * exp(-t.upper / p[0]); },
       .mean =
           [](const Terms& p) { return where(p[0] > 1, p[1] * (p[0] / (p[0] - 1)), kInfinity); },
       .stddev = stddev,
       .mode = [](const Terms& p) { return p[1]; },
       .entropy = [](const Terms& p) { return 1 + 1 / p[0] + log(p[1]) - log(p[0]); }});
}

}  // namespace tindra::distributions
