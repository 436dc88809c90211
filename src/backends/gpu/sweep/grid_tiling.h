// How a grid sweep spreads its matrices over blocks. It does not depend on the length, and on the
// batch only past 128 rows and past 512.
#pragma once

#include "backends/gpu/sweep/sweep.h"

namespace tindra::gpu {

constexpr int kGridThreads = 256;
constexpr int64_t kGridRows = 64;  // Of the batch, that a block multiplies at a time.

// A block has `columns` of one split of the depth (split-K) of one product's matrix.
struct GridTile {
  int64_t columns, across;
  int64_t splits, chunks;  // A split has that many chunks of the depth.
  // The chunks that stay in shared memory. The rest come through the cache at each step.
  int64_t resident;
};

struct GridTiling {
  int64_t blocks = 0;
  // Whether one launch does all the steps. Otherwise each wait for all blocks is a new launch.
  bool one_launch = false;
  bool tf32 = false;
  int64_t chunk = 0;            // Its depth.
  std::vector<GridTile> tiles;  // For each stage.
  double cycles = 0;            // Of a step, roughly.

  // In shared memory, with padding that spreads rows over the banks.
  [[nodiscard]] int64_t vector_elements() const { return kGridRows * (chunk + 4); }
  [[nodiscard]] int64_t chunk_elements(const GridTile& tile) const {
    return chunk * (tile.columns + 8);
  }
  [[nodiscard]] int64_t matrix_elements(const GridTile& tile) const {
    return chunk_elements(tile) * std::min(tile.resident + 1, tile.chunks);
  }
};

inline bool can_wait_for_blocks(const backend::DeviceProperties& properties) {
  return properties.runs_blocks_together || properties.has_device_fence;
}

// With no tiles if the device's blocks are too small.
GridTiling tile_grid(const Sweep& sweep, int64_t blocks, bool may_wait,
                     const backend::DeviceProperties& properties);

}  // namespace tindra::gpu
