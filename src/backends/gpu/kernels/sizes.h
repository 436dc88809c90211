// Arithmetic on sizes that the kernel templates share.
#pragma once

#include <bit>

#include "device/task.h"

namespace tindra::gpu {

inline int64_t power_of_two(int64_t at_least) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(at_least)));
}

inline int log2_of(int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }

// One past the last position of a product's operand, whose strides are not negative.
inline int64_t operand_reach(const backend::Operand& operand, const Shape& shape) {
  int64_t reach = operand.offset + 1;
  for (int axis = 0; axis < 3; ++axis) reach += (shape[axis] - 1) * operand.strides[axis];
  return reach;
}

}  // namespace tindra::gpu
