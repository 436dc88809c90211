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
  const int inner = along_depth ? depth_axis : width_axis;
  const auto places = [=](KernelSource& k, const std::string& name) {
    const auto stride = [&](int axis) {
      return axis == inner ? "1" : k.index(operand.strides[axis]);
    };
    return fill_in(matmul_cuh::kPlaces, {{"name", name},
                                         {"buffer", k.input(operand.buffer, DType::Float32)},
                                         {"offset", k.index(operand.offset)},
                                         {"batch", k.index(operand.strides[0])},
                                         {"wide_stride", stride(width_axis)},
                                         {"deep_stride", stride(depth_axis)}});
  };
  const bool is_in_fours =
      (shape[inner] | operand.offset | operand.strides[0] | operand.strides[3 - inner]) % 4 == 0;
  return {along_depth, operand_reach(operand, shape),
          [=, dtype = type.dtype](KernelSource& k, const std::string& name,
                                  const std::string& origin, bool widens) {
            return fill_in(
                matmul_cuh::kLoads,
                {{"name", name},
                 {"origin", origin},
                 {"widen", widens ? widening_code(dtype) : ""},
                 {"T", type_name(dtype)},
                 {"along_depth", int(along_depth)},
                 {"buffer", k.input(operand.buffer, dtype)},
                 {"offset", k.index(operand.offset)},
                 {"batch", k.index(operand.strides[0])},
                 {"stride", k.index(operand.strides[along_depth ? width_axis : depth_axis])}});
          },
          places, is_in_fours};
}

bool is_transposed(const ir::Node& operand) {
  const ir::Node* node = &operand;
  while (node->op == ir::Op::Reshape || node->op == ir::Op::Slice) node = node->inputs[0].get();
  return node->op == ir::Op::Transpose &&
         node->as<ir::Permutation>().order.back() + 1 != std::ssize(node->shape());
}

TiledProduct matmul_product(const backend::Task& task) {
  const ir::Type &a = task.node->inputs[0]->type, &b = task.node->inputs[1]->type;
  return {"matmul",
          a.shape[0],
          a.shape[1],
          b.shape[2],
          a.shape[2],
          matrix_factor(task.operands[0], a, 2),
          matrix_factor(task.operands[1], b, 1)};
}

void add_matmul(StageSource& stage, const backend::Task& task) {
  add_tiled_product(stage, task, matmul_product(task));
}

Template tiled_matmul() {
  return {{.name = "tiled matmul",
           .op = ir::Op::Matmul,
           .refusal =
               [](const ir::Node& node) {
                 return is_floating(node.dtype()) ? "" : "it multiplies only floats";
               },
           .takes_strides = true,
           .takes_epilogue = true,
           .takes_16_bits = true},
          add_matmul};
}

Template matrix_core_matmul(const backend::DeviceProperties& properties) {
  const auto refusal = [&properties](const ir::Node& node) {
    const Shape& shape = node.shape();
    const ir::Type& a = node.inputs[0]->type;
    return suits_matrix_cores(properties, a.dtype, shape[1], shape[2], a.shape[2], shape[0])
               ? ""
               : backend::kNotItsKind;
  };
  return {{.name = "matmul on matrix cores",
           .op = ir::Op::Matmul,
           .refusal = refusal,
           .takes_strides = true,
           .takes_epilogue = true,
           .takes_16_bits = true,
           .is_checked_at_first_use = true},
          [](StageSource& stage, const backend::Task& task) {
            add_matrix_core_product(stage, task, matmul_product(task));
          }};
}

Template split_matmul(const backend::DeviceProperties& properties) {
  const auto refusal = [&properties](const ir::Node& node) {
    const Shape& shape = node.shape();
    const bool gains = !node.as<ir::Precision>().allows_tf32 &&
                       splits_floats(properties, node.dtype(), shape[1], shape[2],
                                     node.inputs[0]->shape()[2], shape[0]);
    return gains ? "" : backend::kNotItsKind;
  };
  return {{.name = "split matmul on tensor cores",
           .op = ir::Op::Matmul,
           .refusal = refusal,
           .takes_strides = true,
           .takes_epilogue = true,
           .is_checked_at_first_use = true},
          [](StageSource& stage, const backend::Task& task) {
            add_split_product(stage, task, matmul_product(task));
          }};
}

}  // namespace tindra::gpu
