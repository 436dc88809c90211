#include "backends/gpu/sweep/row_tiling.h"

namespace tindra::gpu {
namespace {

// What one stage may use.
struct Room {
  int64_t threads;
  int64_t warps;      // On the busiest scheduler.
  int64_t registers;  // For each thread, in elements.
  int64_t shared;     // In elements.
};

struct Fit {
  RowTile tile{};
  int64_t cycles = INT64_MAX;
  int64_t shared = 0;
};

Fit fit_stage(const Sweep& s, const SweepStage& stage, const Room& room) {
  const int64_t depth = stage.reads * s.units, width = stage.gives * s.units;
  Fit best;
  for (int64_t columns = 1; columns <= 8; ++columns) {
    const int64_t groups = ceil_div(width, columns);
    for (int64_t slices = 1; slices <= 32 && groups * slices * stage.products <= room.threads;
         ++slices) {
      RowTile t{columns, groups, slices, round_up(ceil_div(depth, slices), 4)};
      const int64_t working = stage.products * slices * t.rows + partial_sums(t, room.threads);
      if (room.registers < columns || working > room.shared) continue;
      t.in_registers = std::min(t.rows, (room.registers - columns) / columns / 4 * 4);
      t.on_chip = std::min(
          t.rows, t.in_registers + (room.shared - working) / (room.threads * columns) / 4 * 4);
      const int64_t cached = (t.on_chip - t.in_registers) * columns * room.threads;
      const int64_t streamed = (t.rows - t.on_chip) * columns * groups * slices * stage.products;
      // The busiest scheduler's arithmetic, or its wait for few sums. All schedulers share the path
      // from shared memory, which a warp's load of four takes two cycles of if it is of the vector.
      const int64_t arithmetic =
          t.rows * std::max<int64_t>(room.warps * columns, columns < 4 ? 8 : 0) +
          room.warps * (t.rows / 4 + 2 * columns);
      const int64_t loads = (2 * room.warps * t.rows + cached / 32) * s.size / 4;
      const int64_t cycles = std::max(arithmetic, loads) + std::min(arithmetic, loads) / 4 +
                             streamed * s.size / 32 + slices * stage.products * stage.gives * 6;
      if (cycles < best.cycles) best = {t, cycles, working + cached};
    }
  }
  return best;
}

// Ones take no room. Every unit then adds up the slices, of which there are few.
Fit fit_sum(const Sweep& s, const SweepStage& stage, int64_t threads) {
  constexpr int64_t kSlices = 16, kCycles = 200;
  if (stage.products > threads) return {};
  const int64_t rows = round_up(ceil_div(s.units, std::min(kSlices, threads / stage.products)), 4);
  const RowTile t{1, 1, ceil_div(s.units, rows), rows, rows, rows};
  return {t, kCycles, stage.products * t.slices * rows + partial_sums(t, threads)};
}

}  // namespace

std::optional<RowTiling> tile_rows(const Sweep& s, const backend::DeviceProperties& properties) {
  const int64_t per_thread =
      properties.registers_per_thread ? properties.registers_per_thread : 128;
  const int64_t per_block = properties.registers_per_block ? properties.registers_per_block : 32768;
  // A multiprocessor has four schedulers, each with a quarter of the registers.
  const int64_t round_of_warps = int64_t{4} * properties.warp_width;
  const int64_t staged = round_up(2 * (s.input_count + s.output_count) * s.units, 4);
  const int64_t shared = (properties.shared_bytes + properties.more_shared_bytes) / s.size - staged;
  const int64_t cell_values =
      2 * s.input_count + s.given_count + s.constant_count + s.state_count + s.output_count;
  // On GCN, a large cell's temporaries and addresses were found to need more than the usual share.
  const int64_t extra =
      properties.warp_width == 64 ? 2 * std::max<int64_t>(cell_values - 36, 0) : 0;
  int64_t squares = 0;
  for (const SweepStage& stage : s.stages)
    squares += stage.is_sum ? 0 : stage.products * stage.reads * stage.gives;
  if (shared < 0) return std::nullopt;

  std::optional<RowTiling> best;
  // `list_steps` needs a multiple of sixteen threads.
  const int64_t warp = round_up(properties.warp_width, 16), fewest = round_up(s.units, warp);
  for (int64_t threads = fewest; threads <= properties.max_block_threads; threads += warp) {
    // It is slower for the cell's own threads to move its inputs and outputs.
    RowTiling tiling{
        .threads = threads, .shared_elements = staged, .cycles = threads < 2 * fewest ? 60 : 0};
    // Addresses and the cell's temporaries take the rest.
    const int64_t registers =
        (std::min(per_thread, per_block / round_up(threads, round_of_warps)) - 42) * 4 / s.size -
        cell_values - extra;
    int64_t room = shared;
    for (const SweepStage& stage : s.stages)
      room -= stage.is_sum ? fit_sum(s, stage, threads).shared : 0;
    if (room < 0) break;
    for (const SweepStage& stage : s.stages) {
      const int64_t share = stage.products * stage.reads * stage.gives;
      const Fit fit = stage.is_sum ? fit_sum(s, stage, threads)
                                   : fit_stage(s, stage,
                                               {threads, ceil_div(threads, round_of_warps),
                                                std::max<int64_t>(registers * share / squares, 1),
                                                room * share / squares});
      if (fit.cycles == INT64_MAX) break;
      tiling.tiles.push_back(fit.tile);
      tiling.cycles += fit.cycles;
      tiling.shared_elements += fit.shared;
    }
    if (tiling.tiles.size() == s.stages.size() && (!best || tiling.cycles < best->cycles))
      best = std::move(tiling);
  }
  return best;
}

}  // namespace tindra::gpu
