// Sines, cosines and angles. For float32 they are series in float64 with no branches, so that they
// vectorise, and are off by little more than the last rounding.
#pragma once

#include "backends/cpu/isa/gamma.h"

namespace tindra::cpu {
namespace {

// Below this, the product of a number of half turns with the first part of pi is exact.
inline constexpr float kLargeAngle = 0x1p19F;

// 1 - z/(K (K + 1)) (1 - z/((K + 2) (K + 3)) (...)), with the divisions folded into constants.
template <int K = 2>
[[gnu::always_inline]] inline double taylor_sine(double z, double coefficient = 1) {
  if constexpr (K > 14) {
    return coefficient;
  } else {
    return coefficient + z * taylor_sine<K + 2>(z, -coefficient / (K * (K + 1)));
  }
}

// For |x| below kLargeAngle.
template <bool IsCosine>
[[gnu::always_inline]] inline float moderate_sine(float x) {
  using F = Format<double>;
  constexpr double kAhead = IsCosine ? 0.5 : 0, kPiHigh = 0x1.921fb544p+1,
                   kPiLow = 0x1.0b4611a626331p-33;
  const double shifted =
      (IsCosine ? x * 0.3183098861837907 + kAhead : x * 0.3183098861837907) + F::kRounder;
  const double turns = shifted - F::kRounder - kAhead;
  const double r = x - turns * kPiHigh - turns * kPiLow;
  // Each half turn changes the sign.
  const auto sign = static_cast<std::uint64_t>(F::bits(shifted)) << 63;
  return static_cast<float>(F::from_bits(F::bits(r * taylor_sine(r * r)) ^ sign));
}

inline float sin(float x) {
  return fabs(x) < kLargeAngle ? moderate_sine<false>(x) : __builtin_sinf(x);
}
inline float cos(float x) {
  return fabs(x) < kLargeAngle ? moderate_sine<true>(x) : __builtin_cosf(x);
}

[[gnu::always_inline]] inline float atan2(float y, float x) {
  const double high = maximum(fabs(x), fabs(y)), low = minimum(fabs(x), fabs(y));
  // The angle from the nearest axis or diagonal has a tangent of at most sqrt(2) - 1.
  const bool is_diagonal = low > 0.41421356237309503 * high;
  const double quotient = (is_diagonal ? low - high : low) / (is_diagonal ? low + high : high);
  const double t = low == high ? 0 : quotient;
  const bool adds = is_diagonal | (low == Format<double>::kInfinity);
  double angle = t * atanh_series<double, 1, 21>(-t * t) + (adds ? kPi / 4 : 0);
  angle = static_cast<double>(fabs(y)) > static_cast<double>(fabs(x)) ? kPi / 2 - angle : angle;
  angle = copysign(1.0, static_cast<double>(x)) < 0 ? kPi - angle : angle;
  return copysign(static_cast<float>(angle), y);
}

}  // namespace
}  // namespace tindra::cpu
