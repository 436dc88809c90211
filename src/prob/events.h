// Shapes whose last axes are an event's.
#pragma once

#include <algorithm>

#include "ops/support.h"

namespace tindra {

inline Shape without_last(const Shape& shape, std::size_t count) {
  return part(shape, 0, shape.size() - std::min(count, shape.size()));
}

inline Shape only_last(const Shape& shape, std::size_t count) {
  return {shape.end() - static_cast<std::ptrdiff_t>(std::min(count, shape.size())), shape.end()};
}

inline Integers last_axes(std::size_t count) {
  Integers axes = other_axes({}, count);
  for (int64_t& axis : axes) axis -= static_cast<int64_t>(count);
  return axes;
}

// With `count` new axes at the end, to meet an event's.
inline Array before_event(const Array& x, std::size_t count) {
  return count == 0 ? x : expand_dims(x, last_axes(count));
}

// A slice of the last axis.
inline Array columns(const Array& x, std::optional<int64_t> start, std::optional<int64_t> stop) {
  return subscript(x, {Ellipsis{}, Slice{start, stop}});
}

// `apply(factor, columns)` for each vector of `x`. Vectors that share one matrix are its columns,
// which spares a copy of it for each.
template <class Apply>
Array on_vectors(const Array& factor, const Array& x, Apply apply) {
  if (factor.ndim() > 2) return squeeze(apply(factor, expand_dims(x, -1)), -1);
  const int64_t n = x.shape().back();
  const Array side_by_side = matrix_transpose(reshape(x, {x.size() / n, n}));
  return reshape(matrix_transpose(apply(factor, side_by_side)), x.shape());
}

}  // namespace tindra
