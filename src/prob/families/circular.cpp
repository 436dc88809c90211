// The von Mises distribution of an angle.
#include <cmath>
#include <numbers>

#include "prob/families/gammas.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

using std::numbers::pi;

// 1 - cos(angle), which keeps the digits of a small angle.
Term versine(const Term& angle) {
  const Term half = sin((0.5 * angle).array());
  return 2 * half * half;
}

// The same angle, from -pi to pi.
Term wrapped(const Term& angle) {
  const Term near = angle - (2 * pi) * Term(round((angle * (0.5 / pi)).array()));
  return where(near > pi, pi, where(near < -pi, -pi, near));
}

Term log_circle_integral(const Term& k) {
  return std::log(2 * pi) + log(Term(special::i0e(k.array())));
}

// The mean of the versine. For a large concentration the two Bessel functions would cancel.
Term mean_versine(const Term& k) {
  const Term r = 1 / k;
  const Term rest = 25.0 / 128 + r * (13.0 / 32 + r * (1073.0 / 1024));
  return where(k > (default_float() == DType::Float64 ? 300 : 20),
               r * (0.5 + r * (0.125 + r * (0.125 + r * rest))),
               1 - Term(special::i1e(k.array())) / Term(special::i0e(k.array())));
}

// Rejection from a normal, since the versine is at least 2 (angle / pi)^2, or from a uniform if
// that is the narrower. Each round succeeds more than three times in five.
Array draw_angle(Source& source, const Term& k) {
  const Term is_wide = k < 0.5;
  const auto round = [&](Source& fresh, const Arrays& state) {
    const Term z = fresh.normal();
    const Term angle = where(is_wide, pi * (2 * fresh.uniform() - 1), z * (0.5 * pi / sqrt(k)));
    const Term excess = k * versine(angle) - where(is_wide, 0, 0.5 * z * z);
    return Arrays{
        where((abs(angle) <= pi) & (excess <= fresh.exponential()), angle, state[0]).array()};
  };
  return source.repeat(30, {zeros({})}, round)[0];
}

// How an angle moves with the concentration while the mass beyond it stays the same. That is the
// change in that mass over the density, by the tanh-sinh rule up to where the density is
// negligible.
Array angle_slope(const Array& angle, const Term& k) {
  constexpr double kStep = 0.125;
  const Term size = abs(angle), level = versine(size), last = level + 40 / k;
  const Term width = where(last < 2, 2 * Term(asin(sqrt(0.5 * last).array())), pi) - size;
  const Array t = (positions({51}, 0, default_float()) - 25) * kStep;
  const Term odds = pi * sinh(t),
             weights = Term((kStep * pi) * cosh(t)) * sigmoid(odds) * sigmoid(-odds);
  const Term depth = versine(per_event(size) + per_event(width) * sigmoid(odds));
  const Term change =
      (per_event(mean_versine(k)) - depth) * exp(per_event(k) * (per_event(level) - depth));
  return sign(angle) * width.array() * sum((weights * change).array(), -1);
}

}  // namespace

Distribution von_mises(const Operand& loc, const Operand& concentration) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    return unless((x < -pi) | (x > pi), -log_circle_integral(p[1]) - p[1] * versine(x - p[0]));
  };
  const auto sample = [](Source& source, const Terms& p) {
    const Array k = p[1].array(), angle = draw_angle(source, stop_gradient(k));
    return wrapped(p[0] + with_slope(angle, k, angle_slope(angle, k)));
  };
  const auto centre = [](const Terms& p) { return wrapped(p[0]); };
  return define(
      {"VonMises",
       {{"loc", loc, Range::Real}, {"concentration", concentration, Range::NonNegative}},
       log_prob,
       sample},
      {.support = {-pi, pi},
       .mean = centre,
       .variance = [](const Terms& p) { return mean_versine(p[1]); },
       .mode = centre,
       .entropy =
           [](const Terms& p) { return log_circle_integral(p[1]) + p[1] * mean_versine(p[1]); }});
}

}  // namespace tindra::distributions
