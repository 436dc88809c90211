// How Reduce and Cumulative give some threads of a block, its lanes, to each line along the middle
// axis of (outer, length, inner).
#pragma once

#include <algorithm>

#include "backends/gpu/codegen/loop_code.h"
#include "backends/gpu/kernels/lanes.cuh.h"
#include "backends/gpu/kernels/sizes.h"

namespace tindra::gpu {

struct Lanes {
  // Neighbouring threads read neighbouring elements: lanes if lines are contiguous, else lines.
  Lanes(const StageSource& stage, const Shape& lines_shape, int64_t wanted, bool is_cached = false)
      : shape(lines_shape), threads(stage.threads()) {
    const int64_t count = shape[0] * shape[2];
    // Long lines are split into chunks, which fill the device however few the lines are.
    const bool is_few = count < int64_t{64} * stage.properties().multiprocessors &&
                        count * shape[1] < int64_t{4096} * stage.properties().multiprocessors;
    // For a few partial totals, a short wait counts for more than whole sectors do.
    const int64_t side_by_side =
        std::min<int64_t>(power_of_two(shape[2]), !is_few     ? stage.properties().warp_width
                                                  : is_cached ? 2
                                                              : 8);
    lanes = std::min(power_of_two(wanted), std::max<int64_t>(1, threads / side_by_side));
  }

  [[nodiscard]] int64_t blocks() const {
    return ceil_div(shape[0] * chunks * shape[2], threads / lanes);
  }

  [[nodiscard]] int line_shift() const { return shape[2] == 1 ? log2_of(lanes) : 0; }

  std::string code(KernelSource& k) const {
    const bool contiguous = shape[2] == 1;
    return fill_in(lanes_cuh::kText,
                   {{"lanes", k.word(lanes)},
                    {"lines", k.word(threads / lanes)},
                    {"lane_shift", k.word(contiguous ? 0 : log2_of(threads / lanes))},
                    {"line_shift", k.word(line_shift())},
                    {"count", k.index(shape[0] * chunks * shape[2])},
                    {"length", k.index(shape[1])},
                    {"inner", k.index(shape[2])},
                    {"by_inner", k.quotient("line", shape[2])},
                    {"by_chunks", k.quotient("chunk", chunks)}});
  }

  Shape shape;
  int64_t threads;
  int64_t lanes;
  int64_t chunks = 1;
};

}  // namespace tindra::gpu
