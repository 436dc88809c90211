#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/loop.cuh.h"

namespace tindra::gpu {
namespace {

using backend::Access;
using backend::Instruction;
using backend::Loop;

// The loads of a large loop that are contiguous along one of its axes other than the last.
struct TurnedLoads {
  TurnedLoads(const Loop& loop, const backend::DeviceProperties& properties) {
    constexpr int64_t kShortest = 16, kMostBytes = 16;
    if (loop.size() < properties.launch_cost || loop.extents.back() < kShortest) return;
    for (const Instruction& x : loop.instructions) {
      const Shape& strides = x.access.strides;
      if (x.kind != Instruction::Kind::Load || x.access.dynamic != backend::kNone ||
          std::abs(strides.back()) < kShortest)
        continue;
      const std::size_t own = std::ranges::find(strides, 1) - strides.begin();
      const int64_t size = ir::Type{x.dtype, {}}.bytes();
      if (own == strides.size() || loop.extents[own] < kShortest ||
          (!loads.empty() && own != axis) || bytes + size > kMostBytes)
        continue;
      axis = own;
      bytes += size;
      loads.push_back(&x);
    }
  }

  std::vector<const Instruction*> loads;
  std::size_t axis = 0;
  int64_t bytes = 0;  // For one position.
};

void add_transposing_loop(StageSource& stage, const Loop& loop, const TurnedLoads& turned) {
  const int64_t height = loop.extents[turned.axis], width = loop.extents.back();
  const int64_t between = element_count(loop.extents, turned.axis + 1) / width;
  const bool is_roomy =
      turned.bytes <= 4 && std::min({height, width, int64_t{stage.threads()}}) >= 64;
  const int64_t side = is_roomy ? 64 : 32, down = ceil_div(height, side),
                across = ceil_div(width, side);
  KernelSource& k = stage.own_kernel(0, stage.threads());
  k.begin_part(loop.reach);
  std::string squares, staging;
  int64_t shared_bytes = 0;
  for (std::size_t i = 0; i < turned.loads.size(); ++i) {
    const Instruction& load = *turned.loads[i];
    const std::string type = type_name(load.dtype), square = cat("square", i);
    squares += cat("LOCAL ", type, "* ", square, " = (LOCAL ", type, "*)((LOCAL u8*)shared + ",
                   shared_bytes, ");\n");
    shared_bytes += ir::Type{load.dtype, {side, side + 1}}.bytes();
    staging += fill_in(
        loop_cuh::kStage,
        {{"T", type}, {"load", loop_code(k, {loop.extents, {load}, {}, 0})}, {"square", square}});
  }
  const auto staged = [&](const Access& access) -> std::string {
    for (std::size_t i = 0; i < turned.loads.size(); ++i)
      if (&access == &turned.loads[i]->access) return cat("square", i, "[y * (SIDE + 1) + x]");
    return "";
  };
  const std::string text =
      fill_in(loop_cuh::kTransposing, {{"side", side},
                                       {"threads", k.threads()},
                                       {"height", k.index(height)},
                                       {"between", k.index(between)},
                                       {"width", k.index(width)},
                                       {"down", k.index(down)},
                                       {"across", k.index(across)},
                                       {"by_across", k.quotient("index", across)},
                                       {"by_down", k.quotient("band", down)},
                                       {"by_between", k.quotient("layer", between)},
                                       {"squares", squares},
                                       {"staging", staging},
                                       {"unrolled", loop.instructions.size() > 24 ? 2 : 16},
                                       {"body", row_loop_code(k, loop, false, {0, staged})}});
  k.end_part("transposing", loop.size() / (height * width) * down * across, shared_bytes, text);
  k.describe_part("in squares");
}

}  // namespace

void add_loop(StageSource& stage, const backend::Task& task) {
  const Loop& loop = task.loop;
  if (const TurnedLoads turned(loop, stage.properties()); !turned.loads.empty())
    return add_transposing_loop(stage, loop, turned);
  const int64_t width = goes_in_fours(stage, loop) ? 4 : 1;
  const int64_t blocks = ceil_div(loop.size(), width * stage.threads());
  KernelSource& k = stage.shared_kernel(0);
  k.begin_part(loop.reach);
  k.end_part(
      "loop", blocks, 0,
      fill_in(loop_cuh::kPlain, {{"threads", k.threads()},
                                 {"size", k.index(loop.size())},
                                 {"width", width},
                                 {"body", (width == 4 ? four_loop_code : loop_code)(k, loop)}}));
}

}  // namespace tindra::gpu
