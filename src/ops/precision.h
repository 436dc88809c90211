// What keeps composed functions and their derivatives precise over the whole range of a type.
// Every array here is of float32 or float64.
#pragma once

#include <limits>

#include "ops/support.h"

namespace tindra {
inline namespace ops {

inline constexpr double kInfinite = std::numeric_limits<double>::infinity();
inline constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

inline bool is_single(const Array& x) { return x.dtype() == DType::Float32; }

// `value`, as a function of `x` whose derivative is `slope`. They broadcast to its shape. The steps
// that make a value precise seldom do so for its derivative.
Array with_slope(const Array& value, const Array& x, const Operand& slope);
// `value`, with the derivatives of another formula for it.
inline Array refined(const Array& formula, const Array& value) {
  return with_slope(value, formula, 1);
}

// Logarithms of weights, where -inf is taken to stay so and has no derivative. Whatever made such a
// term impossible then cannot spoil the derivatives of the others.
inline Array ruling_out(const Array& logs) { return where(logs == -kInfinite, -kInfinite, logs); }

// log(sum(exp(shifted))), which keeps `axes`, for terms of which the largest is 0.
Array log_total(const Array& shifted, const Axes& axes);

// From here on `hazard_excess` is as precise as the type of `x`.
inline double normal_tail_start(const Array& x) { return is_single(x) ? 2.5 : 5.5; }
// The standard normal density over the mass beyond `x`, less `x`.
Array hazard_excess(const Array& x);

// A power of two for each line along `axes`, which it keeps. The squares of the line's quotients by
// it stay in range. It is 1 if they do already.
Array scale_for_squares(Name name, const Array& x, const Axes& axes);
// The square root of a sum of squares. Its slope at 0 is 0, as that of `abs` is.
Array root_of_squares(const Array& total);

// The product along `axes`, which it keeps, with no overflow or underflow on the way.
Array product_in_range(Name name, const Array& x, const Axes& axes);

}  // namespace ops
}  // namespace tindra
