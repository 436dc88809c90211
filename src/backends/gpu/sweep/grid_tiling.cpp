#include "backends/gpu/sweep/grid_tiling.h"

#include <cmath>

namespace tindra::gpu {
namespace {

constexpr double kWaitCycles = 3000, kLaunchCycles = 12000;

// The best tile that has `room` elements of shared memory, and its cycles.
std::pair<GridTile, double> fit_stage(const Sweep& s, const SweepStage& stage, const GridTiling& g,
                                      int64_t room) {
  const int64_t all_chunks = ceil_div(stage.reads * s.units, g.chunk);
  const int64_t bands = s.batch <= 128 ? 1 : s.batch <= 512 ? 4 : 16;
  std::pair<GridTile, double> best{{}, HUGE_VAL};
  // Wider tiles load less from shared memory for each multiply-add.
  for (const auto& [columns, efficiency] : {std::pair(128, 0.8), {64, 0.7}, {32, 0.55}}) {
    for (int64_t splits = 1; splits <= std::min<int64_t>(all_chunks, 32); ++splits) {
      GridTile t{columns, ceil_div(stage.gives * s.units, columns), splits,
                 ceil_div(all_chunks, splits), 0};
      const int64_t fitting = room / g.chunk_elements(t),
                    tiles = stage.products * t.across * splits;
      if (fitting == 0 || (splits - 1) * t.chunks >= all_chunks) continue;
      if (g.one_launch && tiles <= g.blocks)
        t.resident = t.chunks <= fitting ? t.chunks : fitting - 1;
      const auto area = static_cast<double>(g.chunk * columns);
      const double arithmetic = area * kGridRows / 128 / (g.tf32 ? 4 : efficiency) + 200;
      const double streaming = area * static_cast<double>(s.size) / 32;
      // A partial sum is written and read again.
      const double exchange = static_cast<double>(2 * kGridRows * columns * s.size) / 32;
      const int64_t teams = std::max<int64_t>(g.blocks / tiles, 1);
      const double cycles =
          static_cast<double>(ceil_div(tiles, g.blocks) * ceil_div(bands, teams)) *
          (static_cast<double>(t.chunks) * arithmetic +
           static_cast<double>(t.chunks - t.resident) * streaming + exchange);
      if (cycles < best.second) best = {t, cycles};
    }
  }
  return best;
}

}  // namespace

GridTiling tile_grid(const Sweep& s, int64_t blocks, bool may_wait,
                     const backend::DeviceProperties& properties) {
  GridTiling g{.blocks = blocks,
               .one_launch = may_wait || blocks == 1 || s.stages.empty(),
               .tf32 = (properties.uses_tf32 || s.narrow) && s.dtype == DType::Float32};
  const int64_t shared = (properties.shared_bytes + properties.more_shared_bytes) / s.size;
  GridTiling best = g;
  best.cycles = HUGE_VAL;
  // A deeper chunk of float64 would not fit in the registers that it is fetched into.
  for (g.chunk = 256 / s.size; g.chunk >= 16; g.chunk /= 2) {
    g.tiles.clear();
    g.cycles = 0;
    int64_t room = shared - g.vector_elements();
    for (std::size_t i = 0; i < s.stages.size(); ++i) {
      const auto [tile, cycles] =
          fit_stage(s, s.stages[i], g, std::max<int64_t>(room, 0) / std::ssize(s.stages));
      g.tiles.push_back(tile);
      g.cycles += cycles + 2 * (g.one_launch ? kWaitCycles : kLaunchCycles);
    }
    if (g.cycles < best.cycles) best = g;
  }
  return best;
}

}  // namespace tindra::gpu
