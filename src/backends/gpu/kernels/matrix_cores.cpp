#include "backends/gpu/kernels/matrix_cores.h"

#include <algorithm>

#include "backends/gpu/codegen/text_template.h"
#include "backends/gpu/kernels/matrix_cores.cuh.h"
#include "core/float16.h"

namespace tindra::gpu {

const MatrixInstruction* matrix_instruction(const backend::DeviceProperties& properties,
                                            DType dtype) {
  using enum backend::MatrixCores;
  using enum DType;
  constexpr const char* kUnswizzled = ", 0, 0, 0";
  // Best first. CDNA 2's float16 flushes subnormals, which small gradients are, so it has no row.
  static constexpr MatrixInstruction kInstructions[] = {
      {Cdna1, Cdna1, Float16, "mfma_f32_16x16x16f16", 64, 16, 4, 4, kUnswizzled},
      {Cdna3, Cdna3, Float16, "mfma_f32_16x16x16f16", 64, 16, 4, 4, kUnswizzled},
      {Cdna2, Cdna3, BFloat16, "mfma_f32_16x16x16bf16_1k", 64, 16, 4, 4, kUnswizzled},
      {Cdna1, Cdna3, Float32, "mfma_f32_16x16x4f32", 64, 4, 1, 4, kUnswizzled},
      {Rdna3, Rdna3, Float16, "wmma_f32_16x16x16_f16_w32", 32, 16, 16, 1},
      {Rdna3, Rdna3, BFloat16, "wmma_f32_16x16x16_bf16_w32", 32, 16, 16, 1},
      {Rdna4, Rdna4, Float16, "wmma_f32_16x16x16_f16_w32_gfx12", 32, 16, 8, 8},
      {Rdna4, Rdna4, BFloat16, "wmma_f32_16x16x16_bf16_w32_gfx12", 32, 16, 8, 8},
  };
  for (const MatrixInstruction& row : kInstructions) {
    if (row.first <= properties.matrix_cores && properties.matrix_cores <= row.last &&
        (row.operands == dtype || row.operands == working_type(dtype)))
      return &row;
  }
  return nullptr;
}

std::string matrix_core_library(const MatrixInstruction& instruction) {
  return fill_in(matrix_cores_cuh::kText,
                 {{"E", type_name(instruction.operands)},
                  {"element", instruction.operands == DType::Float16 ? "_Float16" : "i16"},
                  {"builtin", cat("__builtin_amdgcn_", instruction.builtin)},
                  {"modifiers", instruction.modifiers},
                  {"lanes", instruction.lanes},
                  {"depth", instruction.depth},
                  {"each", instruction.each},
                  {"row_run", instruction.row_run}});
}

std::int64_t matrix_core_shared_bytes(const MatrixInstruction& instruction, std::int64_t rows,
                                      std::int64_t columns, std::int64_t depth) {
  const std::int64_t line = depth * static_cast<std::int64_t>(itemsize(instruction.operands)) + 16;
  return std::max((rows + columns) * line, 64 * columns * std::int64_t{sizeof(float)});
}

}  // namespace tindra::gpu
