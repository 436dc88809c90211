// Marsaglia and Tsang's (2000) method, with the derivative that holds a draw's quantile fixed.
#include <cmath>

#include "ops/support.h"
#include "prob/source.h"
#include "tindra/special.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

// Each accepts more than 95% of the time.
constexpr int64_t kGammaRounds = 10;

// log(1 + t) less the first three terms of its series.
Term log_rest(const Term& t) {
  const Term square = t * t;
  const Term series = -0.25 + t * (0.2 + t * (-1.0 / 6 + t * (1.0 / 7 - t * 0.125)));
  return where(abs(t) < 0.02, square * square * series, log1p(t) - t + square * (0.5 - t / 3));
}

// For a concentration of at least 1.
Array by_rejection(Source& source, const Term& concentration) {
  const Term d = concentration - 1.0 / 3, c = 1 / (3 * sqrt(d));
  const Arrays last =
      source.repeat(kGammaRounds, {d.array()}, [&](Source& fresh, const Arrays& kept) {
        const Term t = c * fresh.normal(), root = 1 + t;
        // The terms of the usual test that grow with d cancel, and are left out.
        const Term accepted = (root > 0) & (log(fresh.uniform()) < 3 * d * log_rest(t));
        return Arrays{where(accepted, d * (root * root * root), kept[0]).array()};
      });
  return last[0];
}

// How fast x moves with the concentration a, at a fixed quantile: the integral from x outwards of
// (log t - digamma(a)) times the density, over the density at x. Its direction is the one in which
// the integrand keeps its sign. The rule is double-exponential, in s = log(t / x).
Array slope(const Array& a, const Array& x) {
  constexpr int kPoints = 28;
  constexpr double kFirst = -3, kStep = 0.25;
  const Array u = astype(arange(0, kPoints), x.dtype()) * kStep + kFirst;
  const Array places = exp(u - exp(-u)), weights = places * (1 + exp(-u)) * kStep;

  const Array shape = expand_dims(a, -1), at = expand_dims(x, -1);
  const Array score = log(at) - special::digamma(shape);
  const Array reach = stop_gradient(sign(sign(score) + 0.5) / (abs(at - shape) + sqrt(at)));
  const Array s = reach * places;
  // The cap keeps an overflow from meeting a zero in the next derivative.
  const Array density = exp((shape - at) * s - at * (expm1(minimum(s, 20)) - s));
  return x * sum(reach * weights * (score + s) * density, -1);
}

// `x`, as a function of `a`. The rounds' own derivative is biased, as it misses the rejections.
Array with_slope(const Array& a, const Array& x) {
  const Function second = [](const Arrays& arguments) { return Arrays{arguments[1]}; };
  const auto rule = [](const Arrays& arguments, const Arrays& cotangents) {
    const Array moving = with_slope(arguments[0], arguments[1]);
    return Arrays{cotangents[0] * slope(arguments[0], moving), zeros_like(moving)};
  };
  return custom_vjp(second, rule)({a, x})[0];
}

}  // namespace

// A draw for a + 1 times a uniform to the power 1 / a is one for a, so any a takes the same path.
GammaDraw draw_gamma(Source& source, const Term& concentration) {
  const Term raised = concentration + 1;
  const Term exponent = log(source.uniform()) / concentration;
  if (raised.is_number()) return {by_rejection(source, raised), exponent};
  const Array fixed = by_rejection(source, stop_gradient(raised.array()));
  return {with_slope(broadcast_to(raised.array(), source.shape()), fixed), exponent};
}

}  // namespace tindra::distributions
