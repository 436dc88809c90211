#include "tindra/special.h"

#include <cmath>
#include <numbers>

#include "ops/precision.h"
#include "ops/stirling.h"

namespace tindra::special {

using ir::Op;
using std::numbers::sqrt2;

namespace {

constexpr double kLogRootTwoPi = 0.9189385332046727;

// `y`, or `neutral` where `x` is 0 and a logarithm that starts at `pole` is not finite. Elsewhere
// the product needs no help, and keeps its derivative with respect to `x`.
Array tamed(const Array& x, const Array& y, double pole, double neutral) {
  return where((x == 0) & ((y <= pole) | (y == kInfinite)), neutral, y);
}

// digamma(p + q) - digamma(q), for a large `q`.
Array digamma_rise(const Array& p, const Array& q) {
  // Each power's difference has p as a factor, so that a small `p` is not lost beside `q`.
  const Array growth = log1p(p / q), r = 1 / q;
  Array rise = growth - 0.5 * r * expm1(-growth), power = square(r);
  int exponent = 2;
  for (const double weight :
       {1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12}) {
    rise = rise - weight * power * expm1(-exponent * growth);
    power = power * square(r);
    exponent += 2;
  }
  return rise;
}

// The slope of betaln(q, p) in `q`, for positive arguments.
Array betaln_slope(const Array& q, const Array& p) {
  const Array is_small = q < kStirlingFrom;
  Array steps = zeros_like(q);
  for (int k = 0; k < kStirlingFrom; ++k) {
    const Array at = q + k;
    steps = steps + where(p > at, 1 / (1 + at / p), p / (p + at)) / at;
  }
  return -digamma_rise(p, where(is_small, q + kStirlingFrom, q)) - where(is_small, steps, 0);
}

}  // namespace

Array erfcx(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    // In the tail it is a multiple of the reciprocal of the normal distribution's hazard.
    constexpr double kSlopeAtZero = -2 * std::numbers::inv_sqrtpi;
    const Array standard = sqrt2 * real, excess = hazard_excess(standard);
    const Array far = standard > normal_tail_start(real);
    const Array value =
        where(far, (-kSlopeAtZero / sqrt2) / (standard + excess), exp(square(real)) * erfc(real));
    return with_slope(value, real,
                      where(far, -sqrt2 * value * excess, 2 * real * value + kSlopeAtZero));
  });
}

Array gamma(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array whole = floor(real), size = exp(lgamma(real));
    const Array left = where(remainder(whole, 2) == 0, size, -size);
    return where(real < 0, where(real == whole, kNotANumber, left), size);
  });
}

Array lgamma(const Array& x) { return primitive(Op::Lgamma, to_float(x)); }
Array digamma(const Array& x) { return primitive(Op::Digamma, to_float(x)); }

Array polygamma(const Operand& n, const Operand& x) {
  if (const auto order = number_of(n);
      order && !(*order >= 0 && *order <= 1000 && *order == std::floor(*order))) {
    fail("polygamma: received n = ", *order, ", expected a whole number from 0 to 1000");
  }
  const auto [order, at] = as_floats("polygamma", n, x);
  return array_of(ir::binary(Op::Polygamma, node_of(order), node_of(at)));
}

Array betaln(const Operand& a, const Operand& b) {
  const auto [x, y] = as_floats("betaln", a, b);
  if (is_half(x.dtype())) return astype(betaln(wide_floats(x), wide_floats(y)), x.dtype());
  const Array low = where(x < y, x, y), high = where(x < y, y, x);
  const Array large = (high >= kStirlingFrom) & (low > 0);
  const Array ratio = low / high, growth = log1p(ratio);
  // lgamma(high) - lgamma(low + high), less low (1 - log(low + high)).
  const Array rest = (stirling_rest(high) - stirling_rest(low + high)) -
                     where(ratio < 0x1p-60, low, (high - 0.5) * growth);
  // If both are large, their terms in low log(low) cancel too.
  const Array both = (kLogRootTwoPi + stirling_rest(low)) - 0.5 * log(low) -
                     low * (growth - where(ratio < 0x1p-60, log(low) - log(high), log(ratio)));
  const Array by_series =
      rest + where(low >= kStirlingFrom, both, lgamma(low) + low * (1 - log(high) - growth));
  const Array plain = lgamma(low) + (lgamma(high) - lgamma(low + high));
  const Array value = where(large, where(high == kInfinite, -kInfinite, by_series), plain);
  const Array smooth =
      with_slope(value, x, betaln_slope(x, y)) + with_slope(value, y, betaln_slope(y, x));
  return where(low > 0, refined(smooth, value), plain);
}

Array ndtr(const Array& x) {
  if (is_half(x.dtype())) return astype(ndtr(wide_floats(x)), x.dtype());
  return 0.5 * erfc(to_float(x) * (-1 / sqrt2));
}

Array log_ndtr(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array far = real < -normal_tail_start(real);
    const Array log_density = -0.5 * real * real - kLogRootTwoPi;
    const Array hazard = hazard_excess(-real) - real;
    const Array near = where(real > 0, log1p(-ndtr(-real)), log(ndtr(real)));
    return with_slope(where(far, log_density - log(hazard), near), real,
                      where(far, hazard, exp(log_density) / ndtr(real)));
  });
}

Array ndtri(const Array& p) {
  return rounded_once(p, [](const Array& real) {
    return sqrt2 * inverse_erf(2 * real - 1, 2 * where(real < 0.5, real, 1 - real));
  });
}

Array xlogy(const Operand& x, const Operand& y) {
  const auto [factor, argument] = as_floats("xlogy", x, y);
  return factor * log(tamed(factor, argument, 0, 1));
}

Array xlog1py(const Operand& x, const Operand& y) {
  const auto [factor, argument] = as_floats("xlog1py", x, y);
  return factor * log1p(tamed(factor, argument, -1, 0));
}

// The odds less 1 are exact enough from a quarter up, and keep the result's precision near a half.
Array logit(const Array& p) {
  return rounded_once(p, [](const Array& real) {
    const Array value =
        where(real < 0.25, log(real / (1 - real)), log1p((2 * real - 1) / (1 - real)));
    return with_slope(value, real, 1 / where(isnan(value), kNotANumber, real * (1 - real)));
  });
}

Array expit(const Array& x) { return primitive(Op::Sigmoid, to_float(x)); }

Array log1mexp(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array value = where(real > -std::numbers::ln2, log(-expm1(real)), log1p(-exp(real)));
    return with_slope(value, real, where(real > 0, kNotANumber, -exp(real) / abs(expm1(real))));
  });
}

}  // namespace tindra::special
