#include "backends/gpu/kernels/split_tiling.h"

#include <algorithm>

namespace tindra::gpu {
namespace {

// Fills in the streamed tiles and the cycles. The constants were measured on an H200.
void estimate(SplitTiling& t, int64_t multiprocessors) {
  constexpr int64_t kLaunch = 5000, kHandOver = 3500, kMostHandOvers = 6;
  const int64_t step = t.is_split_ahead ? 800 + 9 * t.columns : 1000 + 11 * t.columns;
  const int64_t ending = (t.is_transposed ? 60 : 25) * t.columns, tile = t.steps * step + ending;
  const int64_t left = t.tiles() % multiprocessors;
  int64_t last_round = left > 0 ? tile : 0;
  t.quota = t.steps;
  // The earlier kernel clears the flags that the blocks of a streamed tile wait on.
  if (t.is_split_ahead && !t.skips_rows && left > 0 && 2 * t.tiles() >= multiprocessors &&
      t.splits == 1) {
    const int64_t quota =
        std::max(ceil_div(left * t.steps, multiprocessors), ceil_div(t.steps, kMostHandOvers));
    const int64_t streaming = quota * step + ending + ceil_div(t.steps, quota) * kHandOver;
    if (streaming < tile)
      std::tie(t.streamed, t.quota, last_round) = std::tuple(left, quota, streaming);
  }
  // A multiprocessor moves about 13 bytes of memory in a cycle.
  const auto pass_over = [&](int64_t bytes) { return kLaunch + bytes / (13 * multiprocessors); };
  const int64_t whole_rounds = t.tiles() / multiprocessors;
  t.cycles =
      static_cast<double>(whole_rounds * tile + last_round +
                          (t.splits > 1 ? pass_over(4 * t.splits * t.batch * t.m * t.n) : 0) +
                          (t.is_split_ahead ? pass_over(t.images() * t.stage_bytes() * 5 / 3) : 0));
}

// `t` with the number of splits that makes it quickest.
SplitTiling with_splits(SplitTiling t, int64_t depth, int64_t multiprocessors) {
  // The error of a total grows with the number of steps that it takes in.
  constexpr int64_t kLongestSplit = 1 << 16, kShortestSplit = 64;
  const int64_t fewest = t.skips_rows ? 1 : ceil_div(depth, kLongestSplit),
                all_steps = ceil_div(depth, kStepDepth);
  const int64_t most =
      t.skips_rows ? 1 : std::max(fewest, std::min(depth / kShortestSplit, 2 * multiprocessors));
  SplitTiling best = t;
  for (int64_t splits = fewest; splits <= most; ++splits) {
    SplitTiling tried = t;
    tried.steps = ceil_div(all_steps, splits);
    tried.splits = ceil_div(all_steps, tried.steps);
    estimate(tried, multiprocessors);
    if (tried.cycles < best.cycles) best = tried;
    if (tried.tiles() > 8 * multiprocessors) break;
  }
  return best;
}

}  // namespace

SplitTiling choose_split_tiling(const TiledProduct& p,
                                const backend::DeviceProperties& properties) {
  SplitTiling best;
  for (const bool is_split_ahead : {false, true}) {
    // Only Hopper has bulk copies.
    if (is_split_ahead && (!properties.has_warp_groups() || p.skips_depth)) break;
    for (const bool is_transposed : {false, true}) {
      if (is_transposed && p.skips_rows) break;
      for (const int64_t columns : {128, 96, 64, 32}) {
        const SplitTiling t =
            with_splits({is_transposed, is_transposed ? p.n : p.m, is_transposed ? p.m : p.n,
                         p.batch, columns, is_split_ahead, p.skips_rows},
                        p.k, properties.multiprocessors);
        // Another tile is another kernel, which a near tie is not worth.
        if (t.shared_bytes() <= properties.shared_bytes + properties.more_shared_bytes &&
            t.cycles < 0.95 * best.cycles)
          best = t;
      }
    }
  }
  return best;
}

bool splits_floats(const backend::DeviceProperties& properties, DType dtype, int64_t m, int64_t n,
                   int64_t k, int64_t batch) {
  // Below this many multiply-adds, the plain kernel has finished before this one is under way.
  constexpr double kLeastProduct = 1e8;
  return properties.splits_float32 != backend::TensorCores::None && !properties.uses_tf32 &&
         dtype == DType::Float32 && std::min(m, n) >= 12 && std::max(m, n) >= 48 && k >= 16 &&
         static_cast<double>(batch * m * n) * static_cast<double>(k) >= kLeastProduct;
}

}  // namespace tindra::gpu
