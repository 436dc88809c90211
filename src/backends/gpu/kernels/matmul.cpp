// The matrix product in square tiles.
#include "backends/gpu/kernels/matmul.cuh.h"
#include "backends/gpu/kernels/sizes.h"
#include "backends/gpu/kernels/tiled_product.h"

namespace tindra::gpu {

Factor matrix_factor(const backend::Operand& operand, const ir::Type& type, int depth_axis) {
  const Shape& shape = type.shape;
  const int width_axis = 3 - depth_axis;
  const bool along_depth = shape[depth_axis] == 1
                               ? shape[width_axis] == 1 || operand.strides[width_axis] != 1
                               : operand.strides[depth_axis] == 1;
  return {
      along_depth, operand_reach(operand, shape),
      [=, dtype = type.dtype](KernelSource& k, const std::string& name, const std::string& origin) {
        return fill_in(
            matmul_cuh::kText,
            {{"name", name},
             {"origin", origin},
             {"widen", widening_code(dtype)},
             {"T", type_name(dtype)},
             {"along_depth", int(along_depth)},
             {"buffer", k.input(operand.buffer, dtype)},
             {"offset", k.index(operand.offset)},
             {"batch", k.index(operand.strides[0])},
             {"stride", k.index(operand.strides[along_depth ? width_axis : depth_axis])}});
      }};
}

bool is_transposed(const ir::Node& operand) {
  const ir::Node* node = &operand;
  while (node->op == ir::Op::Reshape || node->op == ir::Op::Slice) node = node->inputs[0].get();
  return node->op == ir::Op::Transpose &&
         node->as<ir::Permutation>().order.back() + 1 != std::ssize(node->shape());
}

void add_matmul(StageSource& stage, const backend::Task& task) {
  const ir::Type &a = task.node->inputs[0]->type, &b = task.node->inputs[1]->type;
  add_tiled_product(stage, task,
                    {"matmul", a.shape[0], a.shape[1], b.shape[2], a.shape[2],
                     matrix_factor(task.operands[0], a, 2), matrix_factor(task.operands[1], b, 1)});
}

}  // namespace tindra::gpu
