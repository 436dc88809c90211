// The gamma function's logarithm and its derivatives. See scalar_math.h for why they are local.
// Near a zero, other than lgamma's at 1 and 2, their error is small but not relative to the value.
#pragma once

#include "backends/cpu/isa/scalar_math.h"

namespace tindra::cpu {
namespace {

inline constexpr double kPi = 3.141592653589793;

// The coefficients come lowest power first.
template <class T, class... Rest>
[[gnu::always_inline]] inline T polynomial(T x, double constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return T(constant);
  } else {
    return T(constant) + x * polynomial(x, rest...);
  }
}

template <class T, int K>
[[gnu::always_inline]] inline T sine_series(T square, double coefficient) {
  if constexpr (K > (Format<T>::kSingle ? 13 : 21)) {
    return T(coefficient);
  } else {
    return T(coefficient) +
           square * sine_series<T, K + 2>(square, coefficient * -kPi * kPi / (K * (K - 1)));
  }
}

// sin(pi t), for |t| up to a half.
template <class T>
[[gnu::always_inline]] inline T sin_pi(T t) {
  return t * sine_series<T, 3>(t * t, kPi);
}

// lgamma(2 + t), for |t| up to a half. These are Chebyshev fits of its quotient by t.
template <class T>
[[gnu::always_inline]] inline T lgamma_near_two(T t) {
  if constexpr (Format<T>::kSingle) {
    return t * polynomial(t, 0.422784335, 0.322467018, -0.0673522941, 0.0205816254, -0.00738592088,
                          0.00287886868, -0.00118748481, 0.00057025125, -0.000250562021);
  } else {
    return t * polynomial(t, 0.42278433509846713, 0.3224670334241132, -0.06735230105319563,
                          0.02058080842778338, -0.007385551028935545, 0.002890510330865901,
                          -0.0011927539009983087, 0.0005096695196526673, -0.00022315497746292723,
                          9.945761692157133e-05, -4.4923727564247656e-05, 2.050601970174762e-05,
                          -9.45628851510172e-06, 4.3828545383846665e-06, -1.9743106888421067e-06,
                          9.242852225162277e-07, -5.811277768921246e-07, 2.7475390051909663e-07);
  }
}

template <class T>
[[gnu::always_inline]] inline T lgamma(T x) {
  // Below 8.5, the recurrence leads to within a half of 2. Above, Stirling's series holds.
  const T z = fabs(x), whole = rint(z), t = z - whole;
  T product = whole == 0 ? z * (1 + z) : whole == 1 ? z : 1;
#pragma GCC unroll 6
  for (int k = 2; k < 8; ++k) product *= T(k) < whole ? T(k) + t : 1;
  const T logarithm = log(whole <= 8 ? product : z);
  const T small = lgamma_near_two(t) + (whole < 2 ? -logarithm : logarithm);
  const T r = 1 / z;
  const T series = polynomial(r * r, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188,
                              -691.0 / 360360, 1.0 / 156);
  const T large = (z - T(0.5)) * (logarithm - 1) + (T(0.41893853320467274) + r * series);
  const T positive = whole <= 8 ? small : large;
  // Close to 0 the reflection would underflow, and changes nothing.
  const T reflected = -log(z * T(1 / kPi) * sin_pi(fabs(t))) - positive;
  const T negative = t == 0 ? Format<T>::kInfinity : reflected;
  return (x < T(-0x1p-56)) & (z < Format<T>::kInfinity) ? negative : positive;
}

template <class T>
[[gnu::always_inline]] inline T digamma(T x) {
  // The asymptotic series holds from 10 on. The ten reciprocals that lead there share a division.
  const T z = x < 0 ? 1 - x : x;
  T numerator = 1, denominator = z;
#pragma GCC unroll 9
  for (int k = 1; k < 10; ++k) {
    numerator = numerator * (z + T(k)) + denominator;
    denominator *= z + T(k);
  }
  const T steps = numerator / denominator;
  const T far = z < 10 ? z + 10 : z, r = 1 / far;
  const T series = polynomial(r * r, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132,
                              -691.0 / 32760, 1.0 / 12);
  const T positive = log(far) - r * (T(0.5) + r * series) - (z < 10 ? steps : 0);
  const T t = x - rint(x);
  const T cotangent = sin_pi(T(0.5) - fabs(t)) / sin_pi(t);
  const T negative = t == 0 ? T(__builtin_nan("")) : positive - T(kPi) * cotangent;
  return x < 0 ? negative : positive;
}

// The sum of n! / (x + k)^(n + 1) over k from 0, for x >= 0, by Euler and Maclaurin's formula.
template <class T>
T inverse_powers(int n, T x) {
  T sum = 0;
  for (;; x += 1) {
    const T r = 1 / x;
    T integral = r;  // (n - 1)! / x^n, in steps that keep it in range.
    for (int k = 1; k < n; ++k) integral *= T(k) * r;
    if (x < T(n + 12)) {
      sum += integral * T(n) * r;
      continue;
    }
    // Bernoulli's numbers over their factorials, each as its ratio to the one before.
    const auto next = [&](int k, double ratio, T rest) {
      return 1 + T(ratio) * T(n + k) * T(n + k + 1) * r * r * rest;
    };
    T series = next(10, -691.0 / 27300, next(12, -35.0 / 1382, next(14, -3617.0 / 142800, 1)));
    series =
        next(2, -1.0 / 60, next(4, -1.0 / 42, next(6, -1.0 / 40, next(8, -5.0 / 198, series))));
    return sum + integral * (1 + T(n) * r * (T(0.5) + T(n + 1) * r * series / 12));
  }
}

// NaN unless the order is a whole number up to 1000, which bounds the time that it takes.
template <class T>
[[gnu::noinline]] T polygamma(T order, T x) {
  if (!(order >= 0 && order <= 1000 && order == floor(order))) return T(__builtin_nan(""));
  if (order == 0) return digamma(x);
  const int n = static_cast<int>(order);
  const T sign = n % 2 == 0 ? -1 : 1;
  if (!(x < 0)) return sign * inverse_powers(n, x);
  // The terms past 0, and then those from 0 back to x.
  return sign * inverse_powers(n, x - floor(x)) +
         (inverse_powers(n, -floor(-x) - x) - inverse_powers(n, 1 - x));
}

}  // namespace
}  // namespace tindra::cpu
