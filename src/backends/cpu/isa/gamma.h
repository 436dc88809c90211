// The gamma function's logarithm and its derivatives. See scalar_math.h for why they are local.
#pragma once

#include "backends/cpu/isa/scalar_math.h"

namespace tindra::cpu {
namespace {

template <class T>
T lgamma(T x) {
  int sign = 0;
  return static_cast<T>(__builtin_lgamma_r(x, &sign));
}

// For x > 0.
template <class T>
T digamma(T x) {
  T sum = 0;
  for (int i = 0; i < 16; ++i, x += 1) sum -= 1 / x;
  const T z = 1 / (x * x);
  return sum + log(x) - T(0.5) / x -
         z * (T(1) / 12 - z * (T(1) / 120 - z * (T(1) / 252 - z / 240)));
}

// For x > 0.
template <class T>
T polygamma(T order, T x) {
  T sum = 0;
  for (int i = 0; i < 64; ++i, x += 1) sum += pow(x, -order - 1);
  sum += pow(x, -order) * (1 / order + T(0.5) / x + (order + 1) / (12 * x * x));
  return -pow(T(-1), order) * exp(lgamma(order + 1)) * sum;
}

}  // namespace
}  // namespace tindra::cpu
