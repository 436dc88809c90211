// The CPU functions of the element-wise primitives. The common ones have no branches or calls, so
// that loops over them vectorise.
//
// Each instruction set compiles its own copy. So all of it is local to the including file and uses
// no inline function of the standard library, of which the linker would keep one copy for all.
#pragma once

#include <cstdint>
#include <type_traits>

namespace tindra::cpu {

// The ranges to which the exponentials clamp their arguments. A compiler that knew them would work
// out the clamped cases apart and blend the results, which takes a quarter longer.
struct ExponentRange {
  float least, most;
};
extern const ExponentRange kSingleExp, kDoubleExp, kSmallExpm1;

namespace {

template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;

// An unsigned type in which arithmetic on T wraps, even after promotion.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <class T>
T add(T a, T b) {
  if constexpr (kIsFloat<T>) return a + b;
  return static_cast<T>(Word<T>(a) + Word<T>(b));
}

template <class T, class U>
U subtract(T a, U b) {
  if constexpr (kIsFloat<U>) return a - b;
  return static_cast<U>(Word<U>(a) - Word<U>(b));
}

template <class T>
T multiply(T a, T b) {
  if constexpr (kIsFloat<T>) return a * b;
  return static_cast<T>(Word<T>(a) * Word<T>(b));
}

template <class T>
bool is_negative(T a) {
  if constexpr (std::is_signed_v<T>) return a < 0;
  return false;
}

template <class T>
T maximum(T a, T b) {
  return (a > b) | (a != a) ? a : b;  // NOLINT(misc-redundant-expression): NaN
}

template <class T>
T minimum(T a, T b) {
  return (a < b) | (a != a) ? a : b;  // NOLINT(misc-redundant-expression): NaN
}

#define TINDRA_FROM_LIBM(name)                \
  template <class T, class... Rest>           \
  T name(T a, Rest... rest) {                 \
    if constexpr (sizeof(T) == 4) {           \
      return __builtin_##name##f(a, rest...); \
    } else {                                  \
      return __builtin_##name(a, rest...);    \
    }                                         \
  }
TINDRA_FROM_LIBM(fabs)
TINDRA_FROM_LIBM(copysign)
TINDRA_FROM_LIBM(floor)
TINDRA_FROM_LIBM(rint)
TINDRA_FROM_LIBM(sqrt)
TINDRA_FROM_LIBM(sin)
TINDRA_FROM_LIBM(cos)
TINDRA_FROM_LIBM(atan2)
TINDRA_FROM_LIBM(fmod)
TINDRA_FROM_LIBM(pow)
#undef TINDRA_FROM_LIBM

template <class T>
T absolute(T a) {
  if constexpr (kIsFloat<T>) return fabs(a);
  return is_negative(a) ? subtract(0, a) : a;
}

template <class T>
T divide(T a, T b) {
  if constexpr (!kIsFloat<T>) {
    if (b == 0) return 0;
    if (is_negative(b) && b == T(-1)) return subtract(0, a);
  }
  return a / b;
}

template <class T>
T remainder(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (is_negative(b) && b == T(-1)) ? 0 : a % b;
  }
}

template <class T>
T power(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return pow(a, b);
  } else {
    if (is_negative(b)) return a == 1 || a == T(-1) ? (b & 1 ? a : 1) : 0;
    T result = 1;
    for (; b != 0; b >>= 1, a = multiply(a, a)) {
      if (b & 1) result = multiply(result, a);
    }
    return result;
  }
}

template <class T>
T shift_left(T a, T b) {
  return Word<T>(b) < 8 * sizeof(T) ? static_cast<T>(Word<T>(a) << b) : 0;
}

template <class T>
T shift_right(T a, T b) {
  return Word<T>(b) < 8 * sizeof(T) ? static_cast<T>(a >> b) : T(is_negative(a) ? -1 : 0);
}

inline std::uint64_t low_half_times(std::uint64_t x, std::uint32_t factor) {
  return (x & 0xFFFFFFFF) * factor;
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// AVX2 multiplies only 32-bit halves, and a compiler does not see that those are all that is
// needed.
using FourWords = std::uint64_t __attribute__((vector_size(32)));

inline FourWords low_half_times(FourWords x, std::uint32_t factor) {
  using Halves = int __attribute__((vector_size(32)));
  return FourWords(__builtin_ia32_pmuludq256(Halves(x), Halves(FourWords{} + factor)));
}
#endif

// Of one 64-bit word or of a vector of them.
template <class T>
[[gnu::always_inline]] inline T philox(T key, T counter) {
  // Words stay in 64-bit lanes, where vector units have the widening multiply. Their high halves
  // hold junk that is never used.
  T k0 = key, k1 = key >> 32, x0 = counter, x1 = counter >> 32, x2{}, x3{};
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    const T p0 = low_half_times(x0, 0xD2511F53), p1 = low_half_times(x2, 0xCD9E8D57);
    x0 = (p1 >> 32) ^ x1 ^ k0;
    x2 = (p0 >> 32) ^ x3 ^ k1;
    x1 = p1;
    x3 = p0;
    k0 += 0x9E3779B9;
    k1 += 0xBB67AE85;
  }
  return (x0 & 0xFFFFFFFF) | (x1 << 32);
}

template <class T>
struct Format {
  static constexpr bool kSingle = sizeof(T) == 4;
  using Int = std::conditional_t<kSingle, std::int32_t, std::int64_t>;
  static constexpr int kFraction = kSingle ? 23 : 52;
  static constexpr Int kBias = kSingle ? 127 : 1023;
  // Adding it rounds to an integer, which then sits in the low bits.
  static constexpr T kRounder = T(1.5) * T(Int{1} << kFraction);
  // ln 2 in two parts, the first of which multiplies an exponent exactly.
  static constexpr T kLn2High = kSingle ? T(0x1.62e4p-1) : T(0x1.62e42feep-1);
  static constexpr T kLn2Low = kSingle ? T(1.4286068203094172e-6) : T(1.9082149292705877e-10);
  static constexpr T kInfinity = T(__builtin_inf());

  static Int bits(T x) { return __builtin_bit_cast(Int, x); }
  static T from_bits(Word<T> x) { return __builtin_bit_cast(T, x); }
  static T two_to(Int n) { return from_bits(Word<T>(add(n, kBias)) << kFraction); }
};

// 1 + r/k (1 + r/(k + 1) (...)), up to r/Last, with the divisions folded into constants.
template <class T, int K, int Last>
[[gnu::always_inline]] inline T exp_series(T r, double coefficient = 1) {
  if constexpr (K > Last) {
    return T(coefficient);
  } else {
    return T(coefficient) + r * exp_series<T, K + 1, Last>(r, coefficient / K);
  }
}

// e^x as 2^n (1 + p).
template <class T>
struct Exponential {
  [[gnu::always_inline]] explicit Exponential(T x) {
    using F = Format<T>;
    const T shifted = x * T(1.4426950408889634) + F::kRounder;
    const T whole = shifted - F::kRounder;
    const T r = x - whole * F::kLn2High - whole * F::kLn2Low;
    n = subtract(F::bits(shifted), F::bits(F::kRounder));
    p = r + r * r * exp_series < T, 3, F::kSingle ? 7 : 13 > (r, 0.5);
  }

  typename Format<T>::Int n;
  T p;
};

// NaN gets through.
template <class T>
T clamp(T x, const ExponentRange& range) {
  const T least = range.least, most = range.most;
  x = least > x ? least : x;
  return most < x ? most : x;
}

template <class T>
[[gnu::always_inline]] inline T exp(T x) {
  using F = Format<T>;
  const Exponential<T> e(clamp(x, F::kSingle ? kSingleExp : kDoubleExp));
  // Two factors, since 2^n alone may overflow or be subnormal.
  return (1 + e.p) * F::two_to(e.n >> 1) * F::two_to(e.n - (e.n >> 1));
}

template <class T>
[[gnu::always_inline]] inline T small_expm1(T x) {
  const Exponential<T> e(clamp(x, kSmallExpm1));
  const T scale = Format<T>::two_to(e.n);
  return scale * e.p + (scale - 1);
}

template <class T>
[[gnu::always_inline]] inline T expm1(T x) {
  const T small = small_expm1(x), large = exp(x);
  const T value = x > 45 ? large : small;
  return x == 0 ? x : value;  // A zero keeps its sign.
}

template <class T>
[[gnu::always_inline]] inline T tanh(T x) {
  const T e = small_expm1(2 * fabs(x));
  return copysign(e / (e + 2), x);
}

template <class T>
[[gnu::always_inline]] inline T tanh_slope(T x) {
  const T e = exp(-2 * fabs(x));
  return 4 * e / ((1 + e) * (1 + e));
}

template <class T>
[[gnu::always_inline]] inline T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

// 1/K + z/(K + 2) + z^2/(K + 4) + ...
template <class T, int K, int Last>
[[gnu::always_inline]] inline T atanh_series(T z) {
  if constexpr (K == Last) {
    return T(1.0 / K);
  } else {
    return T(1.0 / K) + z * atanh_series<T, K + 2, Last>(z);
  }
}

template <class T>
[[gnu::always_inline]] inline T log(T x) {
  using F = Format<T>;
  const bool tiny = x < T(0x1p-100);  // Subnormals are scaled into the normal range.
  const auto bits = F::bits(x * (tiny ? T(0x1p64) : T(1)));
  // x = 2^n (1 + f) with 1 + f within a factor of sqrt 2 of 1; ln(1 + f) = 2 atanh(f / (2 + f)).
  const auto n = subtract(bits, F::bits(T(0.7071067811865476))) >> F::kFraction;
  const T f = F::from_bits(Word<T>(bits) - (Word<T>(n) << F::kFraction)) - 1;
  const T s = f / (2 + f);
  const T rest = s * (2 * s * s * atanh_series < T, 3, F::kSingle ? 9 : 21 > (s * s) - f);
  const T whole = F::from_bits(add(F::bits(F::kRounder), n)) - F::kRounder - (tiny ? T(64) : T(0));
  T result = whole * F::kLn2High + (f + (rest + whole * F::kLn2Low));
  result = x < F::kInfinity ? result : x;
  result = x == 0 ? -F::kInfinity : result;
  return x < 0 ? T(__builtin_nan("")) : result;
}

template <class T>
[[gnu::always_inline]] inline T log1p(T x) {
  const T sum = 1 + x;
  const T lost = (x - (sum - 1)) / sum;  // What rounding the sum dropped, to first order.
  const T value = log(sum) + ((sum > 0) & (sum < Format<T>::kInfinity) ? lost : 0);
  return x == 0 ? x : value;
}

template <class T>
[[gnu::always_inline]] inline T log1p_square(T x) {
  const bool large = fabs(x) > T(0x1p60);
  return log1p(large ? fabs(x) : x * x) * (large ? 2 : 1);
}

template <class To, class From>
To convert(From x) {
  if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    constexpr To kMost =
        To(~Word<To>{} >> (8 * (sizeof(Word<To>) - sizeof(To)) + std::is_signed_v<To>));
    constexpr To kLeast = To(~kMost);
    const To inside = static_cast<To>((x > From(kLeast)) & (x < From(kMost)) ? x : 0);
    const To above = x >= From(kMost) ? kMost : inside;
    return x <= From(kLeast) ? kLeast : above;
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace
}  // namespace tindra::cpu
