// How a row sweep spreads its matrices over one block. It depends on neither batch nor length.
#pragma once

#include <optional>

#include "backends/gpu/sweep/sweep.h"

namespace tindra::gpu {

// Each thread has a tile of one product's matrix.
struct RowTile {
  int64_t columns;  // For each thread.
  int64_t groups;   // Of threads with different columns.
  int64_t slices;   // Of a product's depth.
  int64_t rows;     // In a slice.
  // The rows before `in_registers` are there, and those before `on_chip` in shared memory. The rest
  // come through the cache at each step.
  int64_t in_registers, on_chip;
};

struct RowTiling {
  int64_t threads = 0;
  std::vector<RowTile> tiles;  // For each stage.
  int64_t shared_elements = 0;
  int64_t cycles = 0;  // Of a step's products, roughly.
};

// Nothing if one block cannot do it.
std::optional<RowTiling> tile_rows(const Sweep& sweep, const backend::DeviceProperties& properties);

// The elements of shared memory in which a stage's threads leave their sums.
inline int64_t partial_sums(const RowTile& tile, int64_t threads) {
  return round_up(round_up(threads, tile.groups) * tile.columns, 4);
}

}  // namespace tindra::gpu
