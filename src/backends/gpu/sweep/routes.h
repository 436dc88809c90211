// What the sweeps that spread a step over several blocks share: a kernel before them lists each
// row's unmasked steps, and one after them writes the final states and the masked steps.
#pragma once

#include "backends/gpu/sweep/grid_tiling.h"

namespace tindra::gpu {

// The pass of the stage in which the sweep itself goes.
constexpr int kSweepPass = 2;

// Scratch buffers.
class SweepRoutes {
 public:
  // Adds both kernels. The first also zeroes `counters` words of `control`, and the `vector_width`
  // values of each row in `vectors`.
  SweepRoutes(StageSource& stage, const backend::Task& task, const Sweep& sweep, int64_t counters,
              int64_t vector_width);

  // A row's states for one unit. They are the initial ones before the sweep, which leaves the
  // final.
  Names states(KernelSource& k) const;

  // For each row, `steps + 3` words: the step of each iteration, with `steps` before the first and
  // after the last.
  int routes;
  // The counters, then the most iterations of any row, and then those of each band of kGridRows.
  int control;
  int vectors;

 private:
  void prepare(StageSource& stage, const backend::Task& task, int64_t counters,
               int64_t vector_width) const;
  void finish(StageSource& stage, const backend::Task& task) const;

  const Sweep& s_;
  int lists_, lives_, states_;
};

}  // namespace tindra::gpu
