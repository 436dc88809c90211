// A radix sort, least significant digit first, with one digit value for each thread of a block.
#include <algorithm>
#include <bit>

#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {
namespace {

// Counts each digit in the block's stretch.
constexpr std::string_view kCount = R"(
LOCAL u32* counts = (LOCAL u32*)shared;
counts[THREAD] = 0;
BARRIER();
const u32 first = block * ${stretch}, last = min(${count}, first + ${stretch});
for (u32 i = first + THREAD; i < last; i += ${threads}) {
  atomic_inc(counts + ((${key} >> ${shift}) & (${threads} - 1)));
}
BARRIER();
${counts}[block * ${threads} + THREAD] = counts[THREAD];
)";

// A key's place is after all smaller digits, and after its own digit in earlier blocks, rounds and
// threads. Each digit has a bit for each thread, which counts the earlier threads.
constexpr std::string_view kMove = R"(
const u32 WORDS_EACH = ${threads} / 32;
LOCAL u32* next = (LOCAL u32*)shared;
LOCAL u32* holders = next + ${threads};
u32 all = 0, place = 0;
#pragma unroll 8
for (u32 other = 0; other < ${blocks}; ++other) {
  const u32 count = ${counts}[other * ${threads} + THREAD];
  all += count;
  place += other < block ? count : 0;
}
next[THREAD] = all;
BARRIER();
// The smaller digits, by sixteens and then one by one.
all = 0;
for (u32 digit = THREAD / 16 * 16; digit < THREAD; ++digit) all += next[digit];
if (THREAD % 16 == 15) holders[THREAD / 16] = all + next[THREAD];
BARRIER();
place += all;
for (u32 group = 0; group < THREAD / 16; ++group) place += holders[group];
for (u32 start = 0; start < ${stretch}; start += ${threads}) {
  const u32 i = block * ${stretch} + start + THREAD;
  const bool live = i < ${count};
  const u32 key = live ? ${key} : 0, position = live ? ${position} : 0;
  const u32 digit = (key >> ${shift}) & (${threads} - 1);
  BARRIER();
  next[THREAD] = place;
  for (u32 w = 0; w < WORDS_EACH; ++w) holders[w * ${threads} + THREAD] = 0;
  BARRIER();
  if (live) atomic_or(holders + THREAD / 32 * ${threads} + digit, 1u << THREAD % 32);
  BARRIER();
  u32 to = next[digit] + popcount(holders[THREAD / 32 * ${threads} + digit] & ((1u << THREAD % 32) - 1));
  for (u32 w = 0; w < WORDS_EACH; ++w) {
    place += popcount(holders[w * ${threads} + THREAD]);
    if (w < THREAD / 32) to += popcount(holders[w * ${threads} + digit]);
  }
  if (live) {
    ${keys}[to] = key;
    ${positions}[to] = position;
  }
}
)";

}  // namespace

Sorted add_sort(WaveSource& wave, int indices, int64_t count, int64_t rows) {
  const int64_t threads = wave.threads();
  // Every block reads every block's counts, so there must not be many.
  const int64_t stretch =
      round_up(std::max(std::min(4 * threads, ceil_div(count, 32)), ceil_div(count, 256)), threads);
  const int64_t blocks = ceil_div(count, stretch);
  const int counts = wave.scratch(4 * blocks * threads);
  Sorted from;
  Sorted spare;
  const auto key = [&](KernelSource& k) {
    if (from.keys != backend::kNone) return k.input(from.keys, DType::UInt32) + "[i]";
    return fill_in("(u32)min((u64)${indices}[i], (u64)${rows})",
                   {{"indices", k.input(indices, DType::Int64)}, {"rows", k.word(rows)}});
  };
  for (int shift = 0; rows >> shift != 0;
       shift += std::countr_zero(static_cast<std::uint64_t>(threads))) {
    if (spare.keys == backend::kNone) spare = {wave.scratch(4 * count), wave.scratch(4 * count)};
    KernelSource& c = wave.shared_kernel(from.next_stage);
    c.begin_part(count);
    c.end_part("count", blocks, 4 * threads,
               fill_in(kCount, {{"threads", threads},
                                {"stretch", c.word(stretch)},
                                {"count", c.word(count)},
                                {"shift", c.word(shift)},
                                {"key", key(c)},
                                {"counts", c.output(counts, DType::UInt32)}}));
    c.describe_part(cat("count digits at bit ", shift), false);
    KernelSource& m = wave.shared_kernel(from.next_stage + 1);
    m.begin_part(count);
    m.end_part("sort", blocks, 4 * threads * (1 + threads / 32),
               fill_in(kMove, {{"threads", threads},
                               {"stretch", m.word(stretch)},
                               {"count", m.word(count)},
                               {"shift", m.word(shift)},
                               {"blocks", m.word(blocks)},
                               {"key", key(m)},
                               {"position",
                                shift == 0 ? "i" : m.input(from.positions, DType::UInt32) + "[i]"},
                               {"counts", m.input(counts, DType::UInt32)},
                               {"keys", m.output(spare.keys, DType::UInt32)},
                               {"positions", m.output(spare.positions, DType::UInt32)}}));
    m.describe_part(cat("sort by digits at bit ", shift), false);
    spare.next_stage = from.next_stage + 2;
    std::swap(from, spare);
  }
  return from;
}

}  // namespace tindra::gpu
