#include "core/shape.h"

#include <algorithm>

#include "core/text.h"

namespace tindra {

int64_t element_count(const Shape& shape, std::size_t first, std::size_t last) {
  int64_t count = 1;
  for (std::size_t i = first; i < std::min(last, shape.size()); ++i) count *= shape[i];
  return count;
}

void check_shape(std::string_view operation, const Shape& shape) {
  // Leaves room to count bytes, and to add up many buffers, in 64 bits.
  constexpr int64_t kMostElements = int64_t{1} << 48;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail(operation, ": received shape ", shape, ", expected no negative extent");
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) ||
        count > kMostElements) {
      fail(operation, ": shape ", shape, " has more than 2^48 elements");
    }
  }
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

Shape with_leading(int64_t extent, const Shape& shape) {
  Shape result{extent};
  for (const int64_t inner : shape) result.push_back(inner);
  return result;
}

Shape without_leading(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

std::size_t resolve_axis(std::string_view name, int64_t axis, std::size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (rank == 0) fail(name, ": received axis ", axis, ", but a scalar has no axes");
  if (axis < -count || axis >= count) {
    fail(name, ": received axis ", axis, ", expected one from ", -count, " to ", count - 1);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

}  // namespace tindra
