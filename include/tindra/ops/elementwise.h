/// Operations on each element. Any chain of them compiles to one loop.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra {

// Arithmetic. Integers wrap, and an integer divided by zero is zero.

Array positive(const Array& x);
Array negative(const Array& x);
/// Its derivative at 0 is 0.
Array abs(const Array& x);
/// -1, 0 or 1, and NaN for NaN. Of a complex number other than 0, x / abs(x).
Array sign(const Array& x);
Array square(const Array& x);
Array add(const Operand& a, const Operand& b);
Array subtract(const Operand& a, const Operand& b);
Array multiply(const Operand& a, const Operand& b);
/// True division: integers give the default float.
Array divide(const Operand& a, const Operand& b);
/// Rounds the quotient towards minus infinity.
Array floor_divide(const Operand& a, const Operand& b);
/// What `floor_divide` leaves, which has the sign of `b`.
Array remainder(const Operand& a, const Operand& b);
/// An integer to a negative power is the truncated quotient.
Array pow(const Operand& a, const Operand& b);
/// The magnitude of `a` with the sign of `b`.
Array copysign(const Operand& a, const Operand& b);

// Complex numbers. The gradient for one is that for its real part, plus i times that for its
// imaginary part. A function that is only for real numbers throws TypeError.

/// `real` + i `imag`, which are real and broadcast together.
Array make_complex(const Operand& real, const Operand& imag);
/// These three take real numbers too.
Array real(const Array& x);
Array imag(const Array& x);
Array conj(const Array& x);

// Rounding, which leaves integers as they are.

Array floor(const Array& x);
Array ceil(const Array& x);
Array trunc(const Array& x);
/// A half goes to the even neighbour.
Array round(const Array& x);

// Elementary and special functions. Integers and bools give the default float. Roots, powers,
// logarithms, and the circular and hyperbolic functions with their inverses take complex numbers.

Array reciprocal(const Array& x);
Array sqrt(const Array& x);
Array rsqrt(const Array& x);
Array exp(const Array& x);
Array expm1(const Array& x);
Array log(const Array& x);
Array log1p(const Array& x);
Array log2(const Array& x);
Array log10(const Array& x);
Array sin(const Array& x);
Array cos(const Array& x);
Array tan(const Array& x);
Array asin(const Array& x);
Array acos(const Array& x);
Array atan(const Array& x);
Array sinh(const Array& x);
Array cosh(const Array& x);
Array tanh(const Array& x);
Array asinh(const Array& x);
Array acosh(const Array& x);
Array atanh(const Array& x);
Array erf(const Array& x);
Array erfc(const Array& x);
Array erfinv(const Array& x);
/// The angle of the point (b, a).
Array atan2(const Operand& a, const Operand& b);
/// log(exp(a) + exp(b)), without overflow.
Array logaddexp(const Operand& a, const Operand& b);
/// sqrt(a * a + b * b), without overflow or underflow. Its gradient at the origin is 0.
Array hypot(const Operand& a, const Operand& b);
/// The float next to `a` in the direction of `b`. It has no gradient.
Array nextafter(const Operand& a, const Operand& b);

// Tests, which give bools.

Array isnan(const Array& x);
Array isinf(const Array& x);
Array isfinite(const Array& x);
Array signbit(const Array& x);
Array equal(const Operand& a, const Operand& b);
Array not_equal(const Operand& a, const Operand& b);
Array less(const Operand& a, const Operand& b);
Array less_equal(const Operand& a, const Operand& b);
Array greater(const Operand& a, const Operand& b);
Array greater_equal(const Operand& a, const Operand& b);

// Logic, where whatever is not zero is true.

Array logical_not(const Array& x);
Array logical_and(const Operand& a, const Operand& b);
Array logical_or(const Operand& a, const Operand& b);
Array logical_xor(const Operand& a, const Operand& b);

// The bits of integers and bools. A shift past the width moves every bit out.

Array bitwise_invert(const Array& x);
Array bitwise_and(const Operand& a, const Operand& b);
Array bitwise_or(const Operand& a, const Operand& b);
Array bitwise_xor(const Operand& a, const Operand& b);
Array bitwise_left_shift(const Operand& a, const Operand& b);
Array bitwise_right_shift(const Operand& a, const Operand& b);

// Choices. NaN wins a maximum or a minimum, and the two sides of a tie share its gradient.

Array maximum(const Operand& a, const Operand& b);
Array minimum(const Operand& a, const Operand& b);
/// `x`, raised to `low` and then lowered to `high`.
Array clip(const Array& x, const std::optional<Operand>& low, const std::optional<Operand>& high);
/// `a` where `condition` is not zero, and `b` elsewhere.
Array where(const Operand& condition, const Operand& a, const Operand& b);

inline Array operator-(const Array& x) { return negative(x); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }
inline Array operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Array operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Array operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Array operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Array operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Array operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Array operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Array operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Array operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Array operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Array operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Array operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Array operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }

}  // namespace tindra
