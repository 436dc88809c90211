/// Quantiles, and the rarer functions of numbers and of their bits.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// What a division that rounds towards zero leaves, which has the sign of `a`.
Array fmod(const Operand& a, const Operand& b);
/// The greatest common divisor of integers. That of two zeros is 0.
Array gcd(const Operand& a, const Operand& b);
/// `x` times 2 to the integer `exponent`. It is exact unless the result is subnormal.
Array ldexp(const Operand& x, const Operand& exponent);

/// The bytes of `x` as elements of `dtype`, the low byte of each first. Between types of different
/// sizes the last axis grows or shrinks. A byte that is not zero is a true bool.
Array bitcast(const Array& x, DType dtype);

/// What a quantile that falls between two elements is.
enum class QuantileMethod : std::uint8_t {
  Linear,
  Lower,
  Higher,
  Midpoint,
  Nearest,  ///< Halfway, it is the element of even rank.
};

/// The value below which a share `q` of the elements along `axes` lie. The axes of `q` come first
/// in the result. A `q` outside [0, 1] throws if it is a number, and gives NaN in an array. A NaN
/// among the elements gives NaN, as having none does. Integers and bools give the default float.
Array quantile(const Array& x, const Operand& q, const Axes& axes = {},
               QuantileMethod method = QuantileMethod::Linear, bool keepdims = false);
/// The same, of the elements that are not NaN.
Array nanquantile(const Array& x, const Operand& q, const Axes& axes = {},
                  QuantileMethod method = QuantileMethod::Linear, bool keepdims = false);

namespace special {

/// The modified Bessel function of the first kind and order 0.
Array i0(const Array& x);

}  // namespace special

/// `x` rounded to so many decimal places, which may be negative. A tie goes to the even digit.
Array round_to(const Array& x, std::int64_t decimals);

}  // namespace tindra
