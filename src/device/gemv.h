// A matrix product in which one side is a few vectors, seen with those on the left.
#pragma once

#include "device/task.h"

namespace tindra::backend {

// Whether a Matmul of floats has at most `most` rows or columns, and neither is it an outer
// product.
inline bool is_gemv(const ir::Node& node, int64_t most) {
  const int64_t few = std::min(node.shape()[1], node.shape()[2]);
  return is_floating(node.dtype()) && few <= most && few <= node.inputs[0]->shape()[2];
}

// (batch, few, depth) by (batch, depth, wide), with strides in that order.
struct Gemv {
  explicit Gemv(const Task& task)
      : is_turned(task.node->shape()[2] < task.node->shape()[1]),
        batch(task.node->shape()[0]),
        few(task.node->shape()[is_turned ? 2 : 1]),
        wide(task.node->shape()[is_turned ? 1 : 2]),
        depth(task.node->inputs[0]->shape()[2]),
        small(task.operands[is_turned ? 1 : 0]),
        large(task.operands[is_turned ? 0 : 1]) {
    if (is_turned) {
      std::swap(small.strides[1], small.strides[2]);
      std::swap(large.strides[1], large.strides[2]);
    }
    along_depth = wide == 1 ? large.strides[1] == 1 : large.strides[2] != 1;
  }

  bool is_turned;  // Whether the result is the transpose of this product.
  int64_t batch, few, wide, depth;
  Operand small, large;
  bool along_depth;  // Whether that is the way in which `large` is contiguous.
};

}  // namespace tindra::backend
