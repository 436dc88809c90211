#include "backends/gpu/kernels/sweep.h"

#include <algorithm>

namespace tindra::gpu {
namespace {

constexpr std::string_view kSweep = R"(
enum { H = ${units}, DEPTH = ${depth}, WIDTH = ${width}, THREADS = ${threads} };
enum { INPUTS = ${inputs}, OUTPUTS = ${outputs}, FIRST_MOVER = ${first_mover}, FAR = ${far} };
enum { COLUMNS = ${columns}, GROUPS = ${groups}, SLICES = ${slices}, ROWS = ${rows}, RESIDENT = ${resident} };
const u32 steps = ${steps}, unit = THREAD;
const u64 row = block;
#define STEP(nth) (${reverse} ? steps - 1 - (nth) : (nth))

// List the unmasked steps in order, and after them the masked ones.
GLOBAL const u8* mask = ${mask} + row * steps;
GLOBAL u32* order = ${lists} + row * 2 * steps;
GLOBAL u32* ranks = order + steps;
LOCAL u32* counts = (LOCAL u32*)shared;
const u32 stretch = (steps + THREADS - 1) / THREADS;
const u32 from = min(steps, THREAD * stretch), to = min(steps, from + stretch);
u32 rank = 0, live = 0;
for (u32 nth = from; nth < to; ++nth) live += mask[STEP(nth)];
counts[THREAD] = live;
BARRIER();
live = 0;
for (u32 other = 0; other < THREADS; ++other) {
  if (other == THREAD) rank = live;
  live += counts[other];
}
for (u32 nth = from; nth < to; ++nth) {
  const u32 place = mask[STEP(nth)] ? rank++ : live + nth - rank;
  order[place] = nth;
  ranks[place] = rank;
}
BARRIER();

LOCAL ${T}* vector = (LOCAL ${T}*)shared;
LOCAL ${T}* partial = vector + SLICES * ROWS;
for (u32 i = THREAD; i < SLICES * ROWS; i += THREADS) vector[i] = 0;
const u32 group = THREAD % GROUPS, slice = min(THREAD / GROUPS, (u32)SLICES - 1);
#define WEIGHT(r, c) (slice * ROWS + (r) < DEPTH && group + (c) * GROUPS < WIDTH \
  ? ${matrix}[(slice * ROWS + (r)) * WIDTH + group + (c) * GROUPS] : 0)
${T} weights[RESIDENT * COLUMNS];
#pragma unroll
for (int i = 0; i < RESIDENT * COLUMNS; ++i) weights[i] = WEIGHT(i / COLUMNS, i % COLUMNS);
#define PRODUCT(column) (${sum_of_slices})
// Two turns' values are staged, so that one is moved while the other is used.
LOCAL ${T}* staged = partial + (THREADS + GROUPS - 1) / GROUPS * GROUPS * COLUMNS;
#define STAGED(turn, i) staged[((turn) % 2 * (INPUTS + OUTPUTS) + (i)) * H + unit]
#define INPUT(i) STAGED(turn, i)
#define OUTPUT(i) STAGED(turn, INPUTS + i)
// A turn past the end repeats the last step's place, so that it can be fetched all the same.
#define NTH(turn) order[${backward} ? live - 1 - min((u32)(turn), live - 1) : min((u32)(turn), live - 1)]
${T} fetched[INPUTS];
u32 to_store = 0, to_fetch = 0, to_prefetch = 0, turn = 0;
${declarations}
BARRIER();
if (unit < H) {
  ${start}
}
if (THREAD - FIRST_MOVER < H && live > 0) {
  const u32 unit = THREAD - FIRST_MOVER;
  u32 nth = NTH(0);
  ${fetch}
  #pragma unroll
  for (int i = 0; i < INPUTS; ++i) STAGED(0, i) = fetched[i];
  nth = NTH(1);
  ${fetch}
  to_fetch = to_prefetch = NTH(2);
}
BARRIER();

do {
  ${T} sums[COLUMNS], piece[4];
  #pragma unroll
  for (int c = 0; c < COLUMNS; ++c) sums[c] = 0;
  #pragma unroll
  for (int r = 0; r < RESIDENT; r += 4) {
    UNPACK4(${T}, piece, vector + slice * ROWS + r)
    #pragma unroll
    for (int i = 0; i < 4 * COLUMNS; ++i) {
      sums[i % COLUMNS] = fma(piece[i / COLUMNS], weights[r * COLUMNS + i], sums[i % COLUMNS]);
    }
  }
  #pragma unroll 1
  for (int r = RESIDENT; r < ROWS; r += 4) {
    UNPACK4(${T}, piece, vector + slice * ROWS + r)
    #pragma unroll
    for (int i = 0; i < 4 * COLUMNS; ++i) {
      const ${T} weight = WEIGHT(r + i / COLUMNS, i % COLUMNS);
      sums[i % COLUMNS] = fma(piece[i / COLUMNS], weight, sums[i % COLUMNS]);
    }
  }
  // Threads left over write slices that nobody reads, which is quicker than a branch.
  #pragma unroll
  for (int c = 0; c < COLUMNS; ++c) partial[(THREAD / GROUPS * COLUMNS + c) * GROUPS + group] = sums[c];
  BARRIER();
  if (unit < H) {
    ${absorb}
    if (turn < live) {
      ${step}
    }
  }
  if (THREAD - FIRST_MOVER < H && live > 0) {
    const u32 unit = THREAD - FIRST_MOVER;
    #pragma unroll
    for (int i = 0; i < INPUTS; ++i) STAGED(turn + 1, i) = fetched[i];
    u32 nth = to_store;
    if (turn > 0) {
      ${store}
    }
    nth = to_prefetch;
    ${prefetch}
    nth = to_fetch;
    ${fetch}
    to_store = NTH(turn);
    to_fetch = NTH(turn + 3);
    to_prefetch = NTH(turn + 3 + FAR);
  }
  BARRIER();
} while (++turn <= live);
if (unit < H) {
  ${finish}
}
for (u32 i = THREAD; i < (steps - live) * ${fill_width}; i += THREADS) {
  const u32 place = live + i / ${fill_divisor}, column = i % ${fill_divisor}, nth = order[place];
  const i32 before = ranks[place] > 0 ? (i32)order[ranks[place] - 1] : -1;
  ${fill}
}
#undef STEP
#undef WEIGHT
#undef PRODUCT
#undef STAGED
#undef INPUT
#undef OUTPUT
#undef NTH
)";

// A tree, because the step waits for this sum.
std::string sum_of_slices(int64_t first, int64_t count) {
  if (count == 1) return cat("partial[", first, " * COLUMNS * GROUPS + (column)]");
  return cat("(", sum_of_slices(first, count / 2), " + ",
             sum_of_slices(first + count / 2, count - count / 2), ")");
}

// Past this, reading the rest of the matrix at each step is no faster than separate kernels.
constexpr int64_t kMostStreamedBytes = 1 << 20;

}  // namespace

std::optional<SweepTiling> tile_sweep(const ir::RecurrenceSizes& sizes, int64_t saved,
                                      bool backward, const backend::Facts& facts) {
  const auto size = static_cast<int64_t>(itemsize(sizes.dtype));
  const int64_t depth = sizes.units * (backward ? sizes.gates : 1);
  const int64_t width = sizes.units * (backward ? 1 : sizes.gates);
  const int64_t per_thread = facts.registers_per_thread ? facts.registers_per_thread : 128;
  const int64_t per_block = facts.registers_per_block ? facts.registers_per_block : 32768;
  // At most: the tape, the sequence, and the gates of one product or of both.
  const int64_t moved = saved + sizes.states + 1 + sizes.gates * (backward ? 2 : 1);
  // A multiprocessor has four schedulers, each with a quarter of the registers.
  const int64_t round_of_warps = int64_t{4} * facts.warp_width;

  std::optional<SweepTiling> best;
  int64_t least = INT64_MAX;
  for (int64_t columns = 1; columns <= 8; ++columns) {
    for (int64_t slices = 1; slices <= 32; ++slices) {
      SweepTiling t{depth,   width,
                    columns, ceil_div(width, columns),
                    slices,  round_up(ceil_div(depth, slices), 4)};
      t.threads = round_up(std::max(t.groups * slices, sizes.units), facts.warp_width);
      t.shared_bytes = std::max(size * (slices * t.rows + columns * round_up(t.threads, t.groups) +
                                        2 * moved * sizes.units),
                                4 * t.threads);
      const int64_t registers =
          std::min(per_thread, per_block / round_up(t.threads, round_of_warps));
      // What the cell, its fetches and the addresses need.
      const int64_t spare =
          registers - 36 - (size / 4) * (columns + 6 * sizes.gates + 4 * sizes.states);
      t.resident = std::min(t.rows, spare / (size / 4) / columns / 4 * 4);
      const int64_t streamed = (t.rows - t.resident) * columns * t.groups * slices * size;
      if (t.threads > facts.max_block_threads || t.shared_bytes > facts.shared_bytes ||
          t.resident < 4 || streamed > kMostStreamedBytes)
        continue;
      // Cycles: the busiest scheduler's instructions, the wait for few sums, the cache, the slices.
      const int64_t warps = ceil_div(t.threads, round_of_warps);
      const int64_t issue =
          t.rows * std::max<int64_t>(warps * columns, 4) + warps * (t.rows / 2 + 2 * columns);
      const int64_t cycles = issue + streamed / 32 + slices * (width / sizes.units) * 6;
      if (cycles < least) std::tie(least, best) = std::pair(cycles, t);
    }
  }
  return best;
}

void write_sweep(WaveSource& wave, KernelSource& k, const ir::RecurrenceSizes& sizes, bool backward,
                 const SweepTiling& t, int mask, int matrix, const SweepCode& code) {
  std::string fetch, prefetch, store;
  for (std::size_t i = 0; i < code.inputs.size(); ++i) {
    fetch += cat("fetched[", i, "] = ", code.inputs[i], ";\n");
    prefetch += cat("PREFETCH(&", code.inputs[i], ");\n");
  }
  for (std::size_t i = 0; i < code.outputs.size(); ++i)
    store += cat(code.outputs[i], " = STAGED(turn + 1, INPUTS + ", i, ");\n");
  k.begin_part(0);
  k.allow_aliasing();
  k.end_part(
      backward ? "backward_sweep" : "forward_sweep", sizes.batch, t.shared_bytes,
      fill_in(kSweep,
              {{"T", type_name(sizes.dtype)},
               {"units", sizes.units},
               {"steps", k.word(sizes.steps)},
               {"reverse", int(sizes.reverse)},
               {"backward", int(backward)},
               {"depth", t.depth},
               {"width", t.width},
               {"threads", t.threads},
               {"columns", t.columns},
               {"groups", t.groups},
               {"slices", t.slices},
               {"rows", t.rows},
               {"resident", t.resident},
               {"sum_of_slices", sum_of_slices(0, t.slices)},
               {"mask", k.input(mask, DType::Bool)},
               {"matrix", k.input(matrix, sizes.dtype)},
               {"lists", k.output(wave.scratch(8 * sizes.batch * sizes.steps), DType::UInt32)},
               {"declarations", code.declarations},
               {"start", code.start},
               {"fetch", fetch + code.after_fetch},
               {"prefetch", prefetch},
               {"store", store},
               {"inputs", code.inputs.size()},
               {"outputs", code.outputs.size()},
               {"far", 4},
               {"first_mover", t.threads - round_up(sizes.units, wave.facts().warp_width)},
               {"absorb", code.absorb},
               {"step", code.step},
               {"finish", code.finish},
               {"fill", code.fill},
               {"fill_width", code.fill_width},
               {"fill_divisor", std::max<int64_t>(code.fill_width, 1)}}));
}

}  // namespace tindra::gpu
