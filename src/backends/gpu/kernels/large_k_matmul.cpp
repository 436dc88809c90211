// The large-K product: which shapes it suits, its tiles, and its split-K launches.
#include <cmath>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/large_k_matmul.cuh.h"

namespace tindra::gpu {
namespace {

constexpr int64_t kLargeKThreads = 256, kDepth = 8;

struct LargeKTile {
  int64_t tm = 0, tn = 0, ys = 0, xs = 0;

  [[nodiscard]] int64_t shared_bytes() const { return 2 * kDepth * (tm * ys + tn * xs) * 4; }
};

// The smallest tile for each thread that covers the result, if one keeps most of them busy.
std::optional<LargeKTile> fit(int64_t m, int64_t n, const backend::DeviceProperties& properties) {
  const int64_t registers = properties.registers_per_thread ? properties.registers_per_thread : 128;
  std::optional<LargeKTile> best;
  const auto cost = [](const LargeKTile& t) { return t.tm * t.tn + t.tm + 2 * t.tn; };
  for (int64_t tm = 4; tm <= 20; tm += 4) {
    for (int64_t tn = 4; tn <= 12; tn += 4) {
      const LargeKTile t{tm, tn, ceil_div(m, tm), ceil_div(n, tn)};
      const bool fits = m + n <= 4 * kLargeKThreads && t.ys * t.xs <= kLargeKThreads &&
                        tm * tn + 80 <= registers && t.shared_bytes() <= properties.shared_bytes;
      if (fits && 3 * m * n >= 2 * kLargeKThreads * tm * tn && (!best || cost(t) < cost(*best)))
        best = t;
    }
  }
  return best;
}

std::string large_k_refusal(const ir::Node& node, const backend::DeviceProperties& properties) {
  const Shape& shape = node.shape();
  if (node.dtype() != DType::Float32 || properties.uses_tf32 ||
      (properties.has_tf32 && node.as<ir::Precision>().allows_tf32) ||
      properties.max_block_threads < kLargeKThreads || shape[0] != 1 ||
      !is_transposed(*node.inputs[0]) || is_transposed(*node.inputs[1]) || shape[1] % 4 != 0 ||
      shape[2] % 4 != 0 || !fit(shape[1], shape[2], properties)) {
    return backend::kNotItsKind;
  }
  // Each block writes a whole result, which must be little beside its arithmetic.
  const int64_t stretch = node.inputs[0]->shape()[2] / properties.multiprocessors;
  return stretch >= 256 ? "" : backend::kNotItsKind;
}

void write_large_k(StageSource& stage, const backend::Task& task) {
  const backend::Operand &a = task.operands[0], &b = task.operands[1];
  const int64_t m = task.node->shape()[1], n = task.node->shape()[2],
                depth = task.node->inputs[0]->shape()[2];
  const LargeKTile t = fit(m, n, stage.properties()).value();
  // A float32 sum of more than this in a row would lose accuracy.
  constexpr int64_t kLongestStretch = 16384;
  const int side_by_side = t.tm * t.tn <= 64 ? 2 : 1;
  const int64_t blocks = round_up(ceil_div(depth, kLongestStretch),
                                  int64_t{stage.properties().multiprocessors} * side_by_side);
  const int64_t stretch = round_up(ceil_div(depth, blocks), kDepth);
  const bool aligned = a.strides[1] == 1 && b.strides[2] == 1 &&
                       (a.offset | b.offset | a.strides[2] | b.strides[1]) % 4 == 0;
  if (!aligned || std::max(a.strides[2], b.strides[1]) * stretch > INT32_MAX)
    return add_matmul(stage, task);

  const ir::Type partial{DType::Float32, {1, blocks, m * n}};
  const int partials = stage.scratch(partial.bytes());
  KernelSource& k = stage.own_kernel(0, kLargeKThreads);
  k.share_registers_among(side_by_side);
  k.begin_part(0);
  k.end_part(
      "long_matmul", blocks, t.shared_bytes(),
      fill_in(large_k_matmul_cuh::kText, {{"m", m},
                                          {"n", n},
                                          {"tm", t.tm},
                                          {"tn", t.tn},
                                          {"ys", t.ys},
                                          {"xs", t.xs},
                                          {"bk", kDepth},
                                          {"threads", kLargeKThreads},
                                          {"k", cat("(u64)", k.word(depth, true))},
                                          {"stretch", k.word(stretch)},
                                          {"a", k.input(a.buffer, DType::Float32)},
                                          {"a_offset", k.word(a.offset, true)},
                                          {"a_stride", k.word(a.strides[2])},
                                          {"b", k.input(b.buffer, DType::Float32)},
                                          {"b_offset", k.word(b.offset, true)},
                                          {"b_stride", k.word(b.strides[1])},
                                          {"partials", k.output(partials, DType::Float32)}}));
  k.describe_part(cat("depth cut in ", blocks), false);
  add_reduction(stage, 1, ir::Op::Add, partial.shape,
                loading_loop(partials, DType::Float32, partial.size()), task.epilogue.value());
}

}  // namespace

Template large_k_matmul(const backend::DeviceProperties& properties) {
  return {
      {.name = "long matmul",
       .op = ir::Op::Matmul,
       .refusal = [properties](const ir::Node& node) { return large_k_refusal(node, properties); },
       .takes_strides = true,
       .takes_epilogue = true},
      write_large_k};
}

}  // namespace tindra::gpu
