// Which products of bfloat16 run on the processor's own instructions for them.
#include <algorithm>

#include "backends/cpu/bfloat16_product.h"
#include "backends/cpu/kernels.h"

namespace tindra::cpu {
namespace {

class Bfloat16Matmul : public backend::Kernel {
 public:
  Bfloat16Matmul(const backend::Task& task, const PairKernels& kernels)
      : left_(task.operands[0]),
        right_(task.operands[1]),
        result_(task.results[0]),
        product_(kernels,
                 {task.node->shape()[0], task.node->shape()[1], task.node->inputs[0]->shape()[2],
                  task.node->shape()[2]},
                 left_.strides, right_.strides) {
    scratch_bytes = product_.scratch_bytes();
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    product_.run(elements<std::uint16_t>(buffers, left_.buffer) + left_.offset,
                 elements<std::uint16_t>(buffers, right_.buffer) + right_.offset,
                 elements<std::uint16_t>(buffers, result_), scratch.pointer());
  }

 private:
  backend::Operand left_, right_;
  int result_;
  Bfloat16Product product_;
};

// Nothing is asked of the system, or checked, until a product needs it.
template <PairInstructions kInstructions>
std::string refusal_of_pairs(int64_t rows, int64_t depth, int64_t columns) {
  static const PairKernels* const kernels = pair_kernels(kInstructions);
  if (!kernels) return backend::kNotItsKind;
  if (std::min({rows, depth, columns}) < PairBlock::kSide / 2)
    return "an extent is under 16, so its blocks would be mostly padding";
  if (rows * columns <= 128 * 128 && depth > 8192)
    return "its threads divide only the result, which is small";
  static const std::string fault = []() -> std::string {
    if (kInstructions == PairInstructions::Amx) {
      if (std::string why = request_amx(); !why.empty()) return why;
    }
    return passes_self_check(*kernels) ? "" : "it failed the self-check";
  }();
  return fault;
}

template <PairInstructions kInstructions>
backend::Implementation matmul_on_pairs(const char* name) {
  return {.name = name,
          .op = ir::Op::Matmul,
          .refusal = [](const ir::Node& node) -> std::string {
            if (node.inputs[0]->dtype() != DType::BFloat16 || node.dtype() != DType::BFloat16)
              return backend::kNotItsKind;
            return refusal_of_pairs<kInstructions>(node.shape()[1], node.inputs[0]->shape()[2],
                                                   node.shape()[2]);
          },
          .make_kernel =
              [](const backend::Task& task) {
                return std::make_unique<Bfloat16Matmul>(task, *pair_kernels(kInstructions));
              },
          .takes_strides = true,
          .takes_16_bits = true};
}

}  // namespace

std::vector<backend::Implementation> bfloat16_matmuls() {
  return {matmul_on_pairs<PairInstructions::Amx>("bfloat16 matmul on AMX"),
          matmul_on_pairs<PairInstructions::Avx512>("bfloat16 matmul on AVX512-BF16")};
}

bool multiplies_bfloat16(int64_t rows, int64_t depth, int64_t columns) {
  return refusal_of_pairs<PairInstructions::Amx>(rows, depth, columns).empty() ||
         refusal_of_pairs<PairInstructions::Avx512>(rows, depth, columns).empty();
}

}  // namespace tindra::cpu
