// How a float32 product on tensor cores is divided among blocks.
#pragma once

#include <cmath>

#include "backends/gpu/kernels/tiled_product.h"

namespace tindra::gpu {

constexpr int64_t kTileRows = 128, kStepDepth = 32;

struct SplitTiling {
  bool is_transposed =
      false;  // Whether it computes the transpose of the product, and so do m and n.
  int64_t m = 0, n = 0, batch = 0;
  int64_t columns = 0;  // Of a tile.
  // Whether an earlier kernel splits the columns' factor once, rather than each tile again.
  bool is_split_ahead = false;
  bool skips_rows = false;        // Then only the device knows how many tiles there are.
  int64_t splits = 1, steps = 0;  // Each split of the depth (split-K) has so many steps.
  // The tiles that would not fill a round are shared out, `quota` steps to a block (stream-K).
  int64_t streamed = 0, quota = 0;
  double cycles = HUGE_VAL;

  [[nodiscard]] int64_t down() const { return ceil_div(m, kTileRows); }
  [[nodiscard]] int64_t across() const { return ceil_div(n, columns); }
  [[nodiscard]] int64_t tiles() const { return splits * batch * down() * across(); }
  [[nodiscard]] int64_t stages() const { return is_split_ahead ? 4 : 3; }
  [[nodiscard]] int64_t stage_bytes() const { return 6 * columns * kStepDepth; }
  [[nodiscard]] int64_t shared_bytes() const {
    return stages() * (stage_bytes() + 16) + 4 * kTileRows * (columns + 4);
  }
  // Of the factor that is split ahead, in stages.
  [[nodiscard]] int64_t images() const { return batch * across() * splits * steps; }
};

SplitTiling choose_split_tiling(const TiledProduct& product,
                                const backend::DeviceProperties& properties);

}  // namespace tindra::gpu
