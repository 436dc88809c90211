#include "tindra/special/bessel.h"

#include <numbers>

#include "ops/precision.h"
#include "tindra/special.h"
#include "tindra/transforms.h"

namespace tindra::special {
namespace {

// The function of the first kind, by the power series near zero and the asymptotic one beyond.
// If `scaled`, it is times exp(-|x|).
Array bessel_i(int order, const Array& x, bool scaled) {
  const Array quarter_square = 0.25 * square(x);
  Array near = ones_like(x);
  for (int k = is_single(x) ? 17 : 38; k > 0; --k)
    near = 1 + quarter_square * (1.0 / (k * (k + order))) * near;
  for (int k = 1; k <= order; ++k) near = near * x * (0.5 / k);

  // The function has overflowed long before this bound, which keeps infinity out of the quotient.
  const Array distance = scaled ? abs(x) : minimum(abs(x), 1000), reciprocal = 1 / distance;
  Array series = ones_like(x);
  for (int k = is_single(x) ? 10 : 26; k > 0; --k) {
    series =
        1 + reciprocal * (((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8.0 * k)) * series;
  }
  Array far = series * rsqrt(2 * std::numbers::pi * distance);
  if (scaled) {
    near = near * exp(-distance);
  } else {
    const Array root = exp(0.5 * distance);
    far = root * far * root;
  }
  return where(distance > (is_single(x) ? 9 : 20), order % 2 == 0 ? far : where(x < 0, -far, far),
               near);
}

// The derivative of order 1, which is the mean of its neighbours.
Array slope_of_i1(const Array& x, bool scaled) {
  return 0.5 * bessel_i(0, x, scaled) + 0.5 * bessel_i(2, x, scaled);
}

// 0, 1, ... along a new last axis, for sums over the elements of `x`.
Array term_numbers(const Array& x, int64_t count) {
  const InheritedDevice device(x);
  return positions({count}, 0, x.dtype());
}

}  // namespace

// The first two derivatives are Bessel functions too. The series' own would overflow sooner.
Array i0(const Array& x) {
  return rounded_once(
      x, [](const Array& real) { return with_slope(bessel_i(0, real, false), real, i1(real)); });
}

Array i1(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    return with_slope(bessel_i(1, real, false), real, slope_of_i1(real, false));
  });
}

Array i0e(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array value = bessel_i(0, real, true);
    return with_slope(value, real, i1e(real) - sign(real) * value);
  });
}

Array i1e(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array value = bessel_i(1, real, true);
    return with_slope(value, real, slope_of_i1(real, true) - sign(real) * value);
  });
}

// The terms of the power series make a bell around one k. Where it is wide, every few terms stand
// for the rest, with an error that falls as that of the trapezoid rule does on a Gaussian.
Array ive(const Operand& order, const Operand& x) {
  constexpr int64_t kTerms = 64;
  const auto [given, at] = as_floats("ive", order, x);
  if (is_half(at.dtype())) return astype(ive(wide_floats(given), wide_floats(at)), at.dtype());
  const Array is_whole = given == floor(given);
  const Array v = expand_dims(where(is_whole & (given < 0), -given, given), -1);
  const Array z = expand_dims(abs(at), -1);

  const Array radius = stop_gradient(hypot(v, z)), peak = stop_gradient(0.5 * (radius - v));
  const Array width = stop_gradient(0.5 * z) * rsqrt(maximum(radius, 1));
  const Array stride = maximum(floor(width / 1.5), 1);
  const Array k =
      maximum(floor(peak) - stride * (kTerms / 2), 0) + stride * term_numbers(z, kTerms);
  const Array logs = xlogy(2 * k + v, 0.5 * z) - z - lgamma(k + 1) - lgamma(k + v + 1);
  const Array size = where(isinf(at), 0, sum(stride * exp(logs), -1));

  const Array value = where((at < 0) & (remainder(given, 2) == 1), -size, size);
  return where(is_whole | ((given > -1) & (at >= 0)), value, kNotANumber);
}

// Half the integral of exp(v t - x (cosh t - 1)) over all t, by the trapezoid rule between the
// points where the integrand has fallen to exp(-kFall) of its peak.
Array kve(const Operand& order, const Operand& x) {
  constexpr int64_t kNodes = 128;
  constexpr double kFall = 40;
  const auto [given, at] = as_floats("kve", order, x);
  if (is_half(at.dtype())) return astype(kve(wide_floats(given), wide_floats(at)), at.dtype());
  const Array v = expand_dims(abs(given), -1), z = expand_dims(at, -1);

  const auto reach = [](const Array& curvature) { return 2 * asinh(sqrt(kFall / 2 / curvature)); };
  const Array radius = hypot(v, z);
  const Array before = minimum(sqrt(2 * kFall / v) + kFall / v, reach(z * (z / (radius + v))));
  const Array step = stop_gradient((before + reach(radius)) / (kNodes - 1));
  const Array t = stop_gradient(asinh(v / z) - before) + step * term_numbers(z, kNodes);
  const Array total = sum(0.5 * step * exp(v * t - 2 * z * square(sinh(0.5 * t))), -1);
  return where(at > 0, where(isinf(at), 0, total),
               where(at == 0, kInfinite, full_like(at, kNotANumber)));
}

}  // namespace tindra::special
