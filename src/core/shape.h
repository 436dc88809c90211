// Arithmetic on shapes.
#pragma once

#include <cstdint>
#include <string_view>

#include "tindra/dtype.h"

namespace tindra {

using std::int64_t;

// The product of the extents of axes [first, last), which is all of them by default.
int64_t element_count(const Shape& shape, std::size_t first = 0, std::size_t last = SIZE_MAX);

// Throws unless the extents are non-negative and an array of them can be addressed.
void check_shape(std::string_view operation, const Shape& shape);

Shape row_major_strides(const Shape& shape);

// `shape` behind a new first axis, and `shape` without its first axis.
Shape with_leading(int64_t extent, const Shape& shape);
Shape without_leading(const Shape& shape);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// An axis of an array of `rank`, counted from the start. `name` is the operation, for the error.
std::size_t resolve_axis(std::string_view name, int64_t axis, std::size_t rank);

}  // namespace tindra
