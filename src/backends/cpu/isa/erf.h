// The error function. For float32 it has no branches, so that GELU vectorises. The polynomials are
// weighted least-squares fits at Chebyshev's points, good to a relative 1e-8.
#pragma once

#include "backends/cpu/isa/gamma.h"

namespace tindra::cpu {
namespace {

// For |x| up to 1.
[[gnu::always_inline]] inline float central_erf(float x) {
  return x * polynomial(x * x, 1.128379166, -0.3761262557, 0.1128358225, -0.0268536911,
                        0.005188098889, -0.000800818932, 7.847259117e-05);
}

// For x from 0.5.
[[gnu::always_inline]] inline float tail_erfc(float x) {
  x = x > 10.5F ? 10.5F : x;
  // The square of the upper half of x's bits is exact, and what is left of the exponent is small.
  const auto upper = __builtin_bit_cast(float, __builtin_bit_cast(std::uint32_t, x) & 0xFFFFF000);
  const float rest = (upper - x) * (upper + x), t = 2 / (2 + x);
  const float scaled =
      t * polynomial(t - 0.5F, 0.5107913533, 0.687160646, 0.5589437859, 0.145774843, -0.1720493119,
                     -0.1039136772, 0.09775774839, 0.05749140872, -0.06981667023, -0.03195061501);
  return scaled * polynomial(rest, 1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120) *
         exp(-upper * upper);
}

[[gnu::always_inline]] inline float erf(float x) {
  const float central = central_erf(x), tail = copysign(1 - tail_erfc(fabs(x)), x);
  return fabs(x) < 1 ? central : tail;
}

[[gnu::always_inline]] inline float erfc(float x) {
  const float central = 1 - central_erf(x), tail = tail_erfc(fabs(x)),
              whole = x < 0 ? 2 - tail : tail;
  return fabs(x) < 0.5F ? central : whole;
}

inline double erf(double x) { return __builtin_erf(x); }
inline double erfc(double x) { return __builtin_erfc(x); }

}  // namespace
}  // namespace tindra::cpu
