// Builds primitives. Nothing here promotes or broadcasts by itself, and axes are never negative.
// A mistake throws, but in the primitive's terms: public operations check their arguments first.
#pragma once

#include <optional>
#include <string_view>

#include "core/float16.h"
#include "ir/node.h"

namespace tindra::ir {

// An argument of a graph.
Value parameter(Type type);

// A scalar.
Value constant(DType dtype, double value);
// The same, exact for 64-bit integers. An integer type wraps, so -1 sets every bit.
Value integer_constant(DType dtype, int64_t value);
Value full(const Type& type, double value);
// An array of `x`'s type, filled with `value`.
Value like(const Value& x, double value);
// The value that fills `x`, if it is a constant or a view of one.
std::optional<double> uniform_value(const Value& x);

// 0, 1, ..., count - 1, as int64.
Value iota(int64_t count);

// A primitive of elementwise.def, on operands of one shape and type.
Value unary(Op op, const Value& a);
Value binary(Op op, const Value& a, const Value& b);
Value select(const Value& condition, const Value& if_true, const Value& if_false);

// `x`, for work that must wait until all of `earlier` are computed, and must not be merged with the
// same work on `x` itself.
Value barrier(const Value& x, const Values& earlier);

// To bool: whether non-zero. From a float to an integer: truncates and saturates, and NaN gives 0.
// Complex numbers are cast only to complex types and to bool.
Value cast(const Value& x, DType dtype);
// `x` as float32 if it is a 16-bit float, else as it is.
Value widened(const Value& x);
// Complex numbers from parts of one shape, which are both float32 or both float64.
Value complex(const Value& real, const Value& imag);
// The parts of complex numbers. Any other number is its own real part.
Value real_part(const Value& x);
Value imag_part(const Value& x);
// The same bytes as another type of the same size, neither being bool.
Value bitcast(const Value& x, DType dtype);

// Integer `indices` as int64, with `size` added to the negative ones. One outside [low, size)
// gives 0 and raises the device's fault, whose message names `operation`. `low` is 0 or -size.
Value check_index(const Value& indices, int64_t low, int64_t size, std::string_view operation);

// Int64 zeros, which raise the fault with this whole message unless all of `holds` are true.
Value require(const Value& holds, std::string_view complaint);
// The message for a fault that a check has raised.
std::string describe_failure(int64_t operation, int64_t index, int64_t size);

Value reshape(const Value& x, Shape shape);
// Axis i of the result is axis order[i] of `x`.
Value transpose(const Value& x, std::vector<int64_t> order);
// Broadcasts by NumPy's rule. The node's own input has the rank of its result.
Value broadcast(const Value& x, const Shape& shape);
// Along axis k, element i of the result is element starts[k] + i * steps[k]. A step may be
// negative.
Value slice(const Value& x, const Shape& starts, const Shape& steps, Shape shape);
Value slice_axis(const Value& x, std::size_t axis, int64_t start, int64_t count, int64_t step = 1);
Value concat(const Values& parts, std::size_t axis);

// Rows of `x`: the shape is that of the int64 `indices`, then that of a row. An index out of range
// is clamped, so pass the result of check_index to have an error instead.
Value gather(const Value& x, const Value& indices);
// The row that `gather` reads for each of `indices`, in an array with so many.
Value clamp_indices(const Value& indices, int64_t rows);

// Reduce, Cumulative and Segment combine with Op::Add, Mul, Max or Min.
// The value that `combiner` leaves others unchanged with.
Value identity_of(Op combiner, DType dtype);

// Combines along the ascending `axes`, which the result lacks. The node itself takes
// (outer, reduced, inner) to (outer, inner).
Value reduce(Op combiner, const Value& x, const std::vector<int64_t>& axes);
// The inclusive running total along `axis`. The node itself runs along axis 1 of 3.
Value cumulative(Op combiner, const Value& x, std::size_t axis);
// The transpose of gather: row r of `rows` combines, in a fixed order, the rows of `values` whose
// int64 index is r, or is the identity. An index out of range is dropped. The node itself takes
// (count, width) and (count) to (rows, width).
Value segment(Op combiner, const Value& values, const Value& indices, int64_t rows);

// (m, k) by (k, n), or (batch, m, k) by (batch, k, n), which is the node's own form.
Value matmul(const Value& a, const Value& b);
// The same, of float32 operands that stand for 16-bit ones, and so may be rounded to TF32.
Value coarse_matmul(const Value& a, const Value& b);
// Swaps the last two axes.
Value matrix_transpose(const Value& x);

}  // namespace tindra::ir
