/// Quantiles, and the rarer functions of numbers and of their bits.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

/// What a division that rounds towards zero leaves, which has the sign of `a`.
Array fmod(const Operand& a, const Operand& b);
/// The greatest common divisor of integers. That of two zeros is 0.
Array gcd(const Operand& a, const Operand& b);
/// Their least common multiple, which is 0 if either is.
Array lcm(const Operand& a, const Operand& b);
/// `x` times 2 to the integer `exponent`. It is exact unless the result is subnormal.
Array ldexp(const Operand& x, const Operand& exponent);
/// 2 to the power `x`, which is exact for a whole `x`.
Array exp2(const Array& x);
/// The real cube root.
Array cbrt(const Array& x);
/// sin(pi x) / (pi x), which is 1 at 0.
Array sinc(const Array& x);
/// log2(2^a + 2^b), without overflow.
Array logaddexp2(const Operand& a, const Operand& b);
/// 0 where `x` is negative, 1 where it is positive, and `at_zero` between.
Array heaviside(const Operand& x, const Operand& at_zero);

/// `maximum` and `minimum` in which NaN loses. In a tie `b` gets the gradient.
Array fmax(const Operand& a, const Operand& b);
Array fmin(const Operand& a, const Operand& b);
/// a / b, or where `b` is 0, a 0 whose gradient is 0.
Array divide_no_nan(const Operand& a, const Operand& b);
/// `x` with numbers for NaN and the infinities, which by default get the ends of the type's range.
Array nan_to_num(const Array& x, const Operand& nan = 0, const std::optional<Operand>& posinf = {},
                 const std::optional<Operand>& neginf = {});
/// Whether |a - b| is at most atol + rtol |b|. An infinity is close only to itself.
Array isclose(const Operand& a, const Operand& b, const Operand& rtol = 1e-5,
              const Operand& atol = 1e-8, bool equal_nan = false);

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

/// `x` rounded to so many decimal places, which may be negative. A tie goes to the even digit.
Array round_to(const Array& x, std::int64_t decimals);

}  // namespace tindra
