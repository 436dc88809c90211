// The distributions on an interval.
#include <numbers>

#include "prob/families/gammas.h"

namespace tindra::distributions {

Distribution beta(const Operand& a, const Operand& b) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    const Term outside = (x < 0) | (x > 1), y = kept_inside(outside, x, 0.5);
    const Term total = p[0] + p[1];
    const Term inside = (is_large(p[0]) | is_large(p[1])).is(0)
                            ? lgamma(total) - lgamma(p[0]) - lgamma(p[1]) + xlogy(p[0] - 1, y) +
                                  xlog1my(p[1] - 1, y)
                            : log_beta_density(y, 1 - y, p[0], p[1]);
    return unless(outside, unless_impossible((x <= 0) | (x >= 1), inside));
  };
  const auto sample = [](Source& source, const Terms& p) {
    const Term log_odds = draw_log_odds(source, p[0], p[1]);
    // From the near end, as a device may approximate the sigmoid's last bit.
    const Term near = sigmoid(-abs(log_odds));
    return where(log_odds < 0, above_zero(near), below_one(1 - near));
  };
  const auto variance = [](const Terms& p) {
    const Term total = p[0] + p[1];
    return (p[0] / total) * (p[1] / total) / (total + 1);
  };
  const auto mode = [](const Terms& p) {
    const Term left = p[0] - 1, right = p[1] - 1;
    const Term at_end =
        where((left < 0) & (right < 0), kNaN, where(left < right, 0, where(right < left, 1, kNaN)));
    return where((left > 0) & (right > 0), left / (left + right), at_end);
  };
  const auto entropy = [](const Terms& p) {
    const Term total = p[0] + p[1];
    return gamma_entropy(p[0]) + gamma_entropy(p[1]) - gamma_entropy(total) - digamma_of(total);
  };
  return define({"Beta", {{"a", a, Range::Positive}, {"b", b, Range::Positive}}, log_prob, sample},
                {.support = {0, 1},
                 .tails =
                     [](const Term& x, const Terms& p) {
                       return beta_tails(p[0], p[1], {x, 1 - x, log(x), log1p(-x)});
                     },
                 .mean = [](const Terms& p) { return p[0] / (p[0] + p[1]); },
                 .variance = variance,
                 .mode = mode,
                 .entropy = entropy});
}

Distribution uniform(const Operand& low, const Operand& high) {
  check_bounds("Uniform", low, high, true);
  using std::numbers::ln2;
  // The whole width may overflow.
  const auto radius = [](const Terms& p) {
    return where(p[1] <= p[0], kNaN, 0.5 * p[1] - 0.5 * p[0]);
  };
  const auto tails = [=](const Term& x, const Terms& p) -> Tails {
    const auto log_share = [&](const Term& from, const Term& to) {
      return log((0.5 * to - 0.5 * from) / radius(p)).array();
    };
    return from_smaller(log_share(p[0], x), log_share(x, p[1]));
  };
  const auto quantile = [=](const Tails& t, const Terms& p) {
    return where(t.upper < t.lower, p[1] - radius(p) * (2 * exp(t.upper)),
                 p[0] + radius(p) * (2 * exp(t.lower)));
  };
  return define({"Uniform",
                 {{"low", low, Range::Real}, {"high", high, Range::Real}},
                 [=](const Term& x, const Terms& p) {
                   // Every value is outside bounds that are out of order, and they give NaN.
                   return unless(((x < p[0]) | (x > p[1])) & (p[0] < p[1]),
                                 where(equals(x, x), -(log(radius(p)) + ln2), kNaN));
                 },
                 [=](Source& source, const Terms& p) {
                   const Term x = 2 * (0.5 * p[0] + radius(p) * source.uniform());
                   return where(x > p[1], p[1], x);
                 }},
                {.support = {low, high},
                 .tails = tails,
                 .quantile = quantile,
                 .mean = [=](const Terms& p) { return p[0] + radius(p); },
                 .stddev = [=](const Terms& p) { return radius(p) * std::numbers::inv_sqrt3; },
                 .entropy = [=](const Terms& p) { return log(radius(p)) + ln2; }});
}

}  // namespace tindra::distributions
