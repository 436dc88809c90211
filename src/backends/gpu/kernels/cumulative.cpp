// Cumulative, as a reduce-then-scan in an order that depends only on the shape and the device.
//
// A block goes along a chunk of its lines, a tile at a time. Where a line has several chunks, a
// first launch totals each, and the scan of those totals gives each chunk the value to start from.
#include "backends/gpu/kernels/cumulative.cuh.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/lanes.h"

namespace tindra::gpu {
namespace {

// The elements of a tile for each lane. It is odd, so that lanes use different banks.
constexpr int64_t kStretch = 7;
// The tiles of a chunk, whose totals are combined one after another.
constexpr int64_t kMostTiles = 64;

}  // namespace

int add_scan(StageSource& stage, int pass, ir::Op combiner, const ir::Type& type, int in, int out) {
  const Shape& shape = type.shape;
  const int64_t length = shape[1];
  // As on the CPU, so that each result is rounded once, and no partial product overflows by itself.
  const bool widens = type.dtype == DType::Float32 && stage.properties().has_float64 &&
                      (combiner == ir::Op::Add || combiner == ir::Op::Mul);
  const DType working = widens ? DType::Float64 : type.dtype;

  // Eight lanes side by side fill a sector of memory.
  const int64_t fewest_lanes = shape[2] == 1 ? std::min<int64_t>(length, 8) : 1;
  Lanes lanes(stage, shape, std::max(fewest_lanes, ceil_div(length, kStretch)));
  const int64_t stretch = std::min(kStretch, ceil_div(length, lanes.lanes));
  const int64_t all_tiles = ceil_div(length, lanes.lanes * stretch);
  const int64_t to_fill = int64_t{8} * stage.properties().multiprocessors / lanes.blocks();
  // A few tiles in a row take less time than two more launches.
  const int64_t tiles = all_tiles <= 4 || to_fill < 4
                            ? std::min(all_tiles, kMostTiles)
                            : std::min(ceil_div(all_tiles, to_fill), kMostTiles);
  lanes.chunks = ceil_div(all_tiles, tiles);

  // One text serves both passes and every shape, so what a pass does not use gets a spare buffer.
  const auto add_pass = [&](int at, bool scans, int starts, int sums) {
    KernelSource& k = stage.shared_kernel(at);
    k.begin_part(type.size());
    std::string text = lanes.code(k);
    text += fill_in(cumulative_cuh::kText,
                    {{"T", type_name(working)},
                     {"E", type_name(type.dtype)},
                     {"threads", k.threads()},
                     {"most_stretch", kStretch},
                     {"stretch", k.word(stretch)},
                     {"line_shift", k.word(lanes.line_shift())},
                     {"chunks", k.index(lanes.chunks)},
                     {"tiles", k.word(tiles)},
                     {"scans", k.word(scans)},
                     {"has_starts", k.word(scans && lanes.chunks > 1)},
                     {"identity", identity_code(combiner, working)},
                     {"combine", primitive_code(combiner, working, {"total", "value"})},
                     {"in", k.input(in, type.dtype)},
                     {"starts", k.input(starts, working)},
                     {"out", k.output(out, type.dtype)},
                     {"sums", k.output(sums, working)}});
    const int64_t shared_bytes = ir::Type{working, {k.threads()}}.bytes() +
                                 ir::Type{type.dtype, {k.threads(), kStretch + 1}}.bytes();
    k.end_part("cumulative", lanes.blocks(), shared_bytes, text);
    if (!scans) k.describe_part(cat("totals of ", lanes.chunks, " pieces"), false);
    if (scans && out < kFault) k.describe_part(cat("scan of ", length, " totals"), false);
  };
  const ir::Type partial{working, {shape[0], lanes.chunks, shape[2]}};
  const int64_t partial_bytes = lanes.chunks > 1 ? partial.bytes() : 8;
  const int sums = stage.scratch(partial_bytes), starts = stage.scratch(partial_bytes);
  if (lanes.chunks > 1) {
    add_pass(pass, false, starts, sums);
    pass = add_scan(stage, pass + 1, combiner, partial, sums, starts);
  }
  add_pass(pass, true, starts, sums);
  return pass + 1;
}

void add_cumulative(StageSource& stage, const backend::Task& task) {
  add_scan(stage, 0, task.node->as<ir::Combining>().combiner,
           {task.node->dtype(), task.node->shape()}, task.operands[0].buffer, task.results[0]);
}

}  // namespace tindra::gpu
