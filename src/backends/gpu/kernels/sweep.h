// The recurrence template: one block takes one row through all of its steps, in one launch.
//
// A step has two phases, with a barrier after each. In the first, every thread multiplies a slice
// of a vector in shared memory by its own tile of a matrix, which stays in its registers. In the
// second, one thread for each unit adds up the slices, runs the cell, and writes the next vector.
// The forward sweep multiplies the output by the recurrent kernel, and the backward sweep the
// gates' cotangents by its transpose. Both visit only the unmasked steps.
//
// The cell touches only shared memory. While it runs, threads that would be idle store what the
// last step made and load what the next ones need, so no step waits for device memory.
#pragma once

#include <optional>

#include "backends/gpu/codegen/loop_code.h"
#include "ir/recurrence.h"

namespace tindra::gpu {

// How a (depth, width) matrix is spread over a block.
struct SweepTiling {
  int64_t depth, width;
  int64_t columns;  // For each thread.
  int64_t groups;   // Of threads with different columns.
  int64_t slices;   // Of the depth.
  int64_t rows;     // In a slice.
  int64_t
      resident;  // The rows that fit in registers. The rest come through the cache at each step.
  int64_t threads;
  int64_t shared_bytes;
};

// Nothing if the matrix is too large for one multiprocessor. The cell saves `saved` values.
std::optional<SweepTiling> tile_sweep(const ir::RecurrenceSizes& sizes, int64_t saved,
                                      bool backward, const backend::Facts& facts);

// What a sweep adds to the template. Each piece runs on one thread for each unit, and has
//   row, unit, H, steps   the block's row of the batch, the thread's unit, and the sizes
//   STEP(nth)             the step that the forward sweep comes to after `nth` others
struct SweepCode {
  // The unit's elements in device memory that the step at `nth` reads and writes.
  std::vector<std::string> inputs, outputs;
  // May change `fetched[i]`, which has just been loaded from input i.
  std::string after_fetch;

  std::string declarations;
  std::string start;
  // Comes before each step, and once more after the last. PRODUCT(column) is of the last `vector`.
  std::string absorb;
  // Goes from INPUT(i) to OUTPUT(i) and `vector`.
  std::string step;
  std::string finish;

  // Run by all threads for each `column` of each masked step `nth`. `before` is the unmasked step
  // that comes before it in the forward sweep, or -1.
  std::string fill;
  int64_t fill_width = 0;
};

void write_sweep(WaveSource& wave, KernelSource& kernel, const ir::RecurrenceSizes& sizes,
                 bool backward, const SweepTiling& tiling, int mask, int matrix,
                 const SweepCode& code);

}  // namespace tindra::gpu
