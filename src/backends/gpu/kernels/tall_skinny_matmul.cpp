// The tall-skinny product: which shapes it suits, and its launch.
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/tall_skinny_matmul.cuh.h"

namespace tindra::gpu {
namespace {

constexpr int64_t kTallSkinnyThreads = 256;

// A thread has eight rows of eight columns.
struct TallSkinnyTile {
  explicit TallSkinnyTile(const ir::Node& node)
      : k(node.inputs[0]->shape()[2]),
        n(node.shape()[2]),
        xs(ceil_div(n, 8)),
        ys(kTallSkinnyThreads / xs) {}

  [[nodiscard]] int64_t shared_bytes() const { return (k * 8 * xs + 2 * 8 * ys * (k + 4)) * 4; }

  int64_t k, n, xs, ys;
};

std::string tall_skinny_refusal(const ir::Node& node, const backend::DeviceProperties& properties) {
  const TallSkinnyTile t(node);
  // With a deeper product the arithmetic takes longer than the writing.
  if (node.dtype() != DType::Float32 || properties.max_block_threads < kTallSkinnyThreads ||
      node.shape()[0] != 1 || is_transposed(*node.inputs[0]) || t.k > 32 || t.n < 4 * t.k ||
      t.k % 4 != 0 || t.n % 4 != 0 || 4 * t.xs * t.ys < 3 * kTallSkinnyThreads ||
      t.shared_bytes() > properties.shared_bytes + properties.more_shared_bytes) {
    return backend::kNotItsKind;
  }
  const int64_t bands = node.shape()[1] / (8 * t.ys * properties.multiprocessors);
  return bands >= 4 ? "" : backend::kNotItsKind;
}

void write_tall_skinny(StageSource& stage, const backend::Task& task) {
  const TallSkinnyTile t(*task.node);
  const int64_t m = task.node->shape()[1], bands = ceil_div(m, 8 * t.ys);
  // With two on each multiprocessor, one writes while the other multiplies.
  const int64_t blocks = std::min(bands, int64_t{2} * stage.properties().multiprocessors);
  KernelSource& k = stage.own_kernel(0, kTallSkinnyThreads);
  k.share_registers_among(2);
  k.begin_part(0);
  k.end_part("tall_matmul", blocks, t.shared_bytes(),
             fill_in(tall_skinny_matmul_cuh::kText,
                     {{"k", t.k},
                      {"n", t.n},
                      {"xs", t.xs},
                      {"ys", t.ys},
                      {"threads", kTallSkinnyThreads},
                      {"m", k.word(m, true)},
                      {"blocks", k.word(blocks)},
                      {"rounds", k.word(ceil_div(bands, blocks))},
                      {"a", k.input(task.operands[0].buffer, DType::Float32)},
                      {"b", k.input(task.operands[1].buffer, DType::Float32)},
                      {"c", k.output(task.results[0], DType::Float32)}}));
  k.describe_part(cat("bands of ", 8 * t.ys, " rows"));
}

}  // namespace

Template tall_skinny_matmul(const backend::DeviceProperties& properties) {
  return {{.name = "tall matmul",
           .op = ir::Op::Matmul,
           .refusal = [properties](
                          const ir::Node& node) { return tall_skinny_refusal(node, properties); }},
          write_tall_skinny};
}

}  // namespace tindra::gpu
