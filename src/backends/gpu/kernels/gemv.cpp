// GEMV: which shapes it suits, and how its depth is shared among lanes and blocks (split-K).
#include "device/gemv.h"
#include "backends/gpu/kernels/gemv.cuh.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/partial_totals.h"
#include "backends/gpu/kernels/sizes.h"

namespace tindra::gpu {
namespace {

constexpr int64_t kMostVectors = 8, kLeastMatrix = 1 << 14;

void add_gemv(StageSource& stage, const backend::Task& task) {
  const backend::Gemv p(task);
  const DType dtype = task.node->dtype();
  const int64_t threads = stage.threads(), multiprocessors = stage.properties().multiprocessors;
  // Enough lanes to fill the device, each with some eight elements; and whole sectors for a warp.
  const int64_t to_fill = ceil_div(4 * multiprocessors * threads, p.batch * p.wide);
  const int64_t wanted =
      std::min(ceil_div(p.depth, 8), std::max<int64_t>(to_fill, p.along_depth ? 32 : 1));
  const int64_t side_by_side = p.along_depth ? 1 : std::min<int64_t>(power_of_two(p.wide), 16);
  const int64_t lanes =
      std::min(power_of_two(wanted), std::max<int64_t>(threads / side_by_side, 1));
  const int64_t lines = threads / lanes, across = ceil_div(p.wide, lines);
  const int64_t each = ceil_div(p.depth, lanes);
  int64_t splits = each <= 16
                       ? 1
                       : std::max(ceil_div(each, 4096),
                                  std::min(4 * multiprocessors / (p.batch * across), each / 4));
  const int64_t split_depth = round_up(ceil_div(p.depth, splits), lanes);
  splits = ceil_div(p.depth, split_depth);
  int64_t last_lanes = lanes;
  while (last_lanes > 4) last_lanes /= 4;

  const PartialTotals totals(stage, dtype, {1, splits, task.node->size()}, false);
  const backend::Loop& epilogue = task.epilogue.value();
  const int64_t vectors = p.few == 1 ? 1 : round_up(p.few, 4);
  KernelSource& k = stage.shared_kernel(0);
  k.begin_part(std::max({operand_reach(p.small, {p.batch, p.few, p.depth}),
                         operand_reach(p.large, {p.batch, p.depth, p.wide}), epilogue.reach,
                         splits * task.node->size()}));
  k.end_part("thin", p.batch * splits * across, ir::Type{dtype, {vectors, threads}}.bytes(),
             fill_in(gemv_cuh::kText, {{"T", type_name(dtype)},
                                       {"FEW", vectors},
                                       {"threads", threads},
                                       {"lanes", k.word(lanes)},
                                       {"lines", k.word(lines)},
                                       {"lines_shift", k.word(log2_of(lines))},
                                       {"lane_shift", k.word(p.along_depth ? 0 : log2_of(lines))},
                                       {"line_shift", k.word(p.along_depth ? log2_of(lanes) : 0)},
                                       {"last_lanes", k.word(last_lanes)},
                                       {"batch", k.index(p.batch)},
                                       {"few", k.index(p.few)},
                                       {"wide", k.index(p.wide)},
                                       {"depth", k.index(p.depth)},
                                       {"across", k.index(across)},
                                       {"by_across", k.quotient("index", across)},
                                       {"splits", k.index(splits)},
                                       {"by_splits", k.quotient("piece", splits)},
                                       {"split_depth", k.index(split_depth)},
                                       {"a", k.input(p.small.buffer, dtype)},
                                       {"a_offset", k.index(p.small.offset)},
                                       {"a_batch", k.index(p.small.strides[0])},
                                       {"a_row", k.index(p.small.strides[1])},
                                       {"a_deep", k.index(p.small.strides[2])},
                                       {"b", k.input(p.large.buffer, dtype)},
                                       {"b_offset", k.index(p.large.offset)},
                                       {"b_batch", k.index(p.large.strides[0])},
                                       {"b_deep", k.index(p.large.strides[1])},
                                       {"b_wide", k.index(p.large.strides[2])},
                                       {"c_row", k.index(p.is_turned ? 1 : p.wide)},
                                       {"c_column", k.index(p.is_turned ? p.few : 1)},
                                       {"epilogue", totals.code(k, epilogue)}}));
  k.describe_part(cat("thin", splits > 1 ? cat(", depth cut in ", splits) : ""), splits == 1);
  if (splits > 1) add_reduction(stage, 1, ir::Op::Add, totals.shape(), totals.loading(), epilogue);
}

}  // namespace

Template gemv() {
  const auto refusal = [](const ir::Node& node) {
    // Tiles read a small matrix as quickly, and then a short last batch needs no new kernel.
    const int64_t matrix = node.inputs[0]->shape()[2] * std::max(node.shape()[1], node.shape()[2]);
    return backend::is_gemv(node, matrix < kLeastMatrix ? 1 : kMostVectors) ? ""
                                                                            : backend::kNotItsKind;
  };
  return {{.name = "thin matmul",
           .op = ir::Op::Matmul,
           .refusal = refusal,
           .takes_strides = true,
           .takes_epilogue = true},
          add_gemv};
}

}  // namespace tindra::gpu
