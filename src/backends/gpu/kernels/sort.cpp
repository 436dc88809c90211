// The passes of a radix sort, least significant digit first.
#include <algorithm>
#include <bit>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/sort.cuh.h"

namespace tindra::gpu {

Sorted add_sort(StageSource& stage, int indices, int64_t count, int64_t rows) {
  const int64_t threads = stage.threads();
  // Every block reads every block's counts, so there must not be many.
  const int64_t stretch =
      round_up(std::max(std::min(4 * threads, ceil_div(count, 32)), ceil_div(count, 256)), threads);
  const int64_t blocks = ceil_div(count, stretch);
  const int counts = stage.scratch(4 * blocks * threads);
  Sorted from;
  Sorted spare;
  const auto key = [&](KernelSource& k) {
    if (from.keys != backend::kNone) return k.input(from.keys, DType::UInt32) + "[i]";
    return fill_in("(u32)min((u64)$indices[i], (u64)$rows)",
                   {{"indices", k.input(indices, DType::Int64)}, {"rows", k.word(rows)}});
  };
  for (int shift = 0; rows >> shift != 0;
       shift += std::countr_zero(static_cast<std::uint64_t>(threads))) {
    if (spare.keys == backend::kNone) spare = {stage.scratch(4 * count), stage.scratch(4 * count)};
    KernelSource& c = stage.shared_kernel(from.next_stage);
    c.begin_part(count);
    c.end_part("count", blocks, 4 * threads,
               fill_in(sort_cuh::kCount, {{"threads", threads},
                                          {"stretch", c.word(stretch)},
                                          {"count", c.word(count)},
                                          {"shift", c.word(shift)},
                                          {"key", key(c)},
                                          {"counts", c.output(counts, DType::UInt32)}}));
    c.describe_part(cat("count digits at bit ", shift), false);
    KernelSource& m = stage.shared_kernel(from.next_stage + 1);
    m.begin_part(count);
    m.end_part(
        "sort", blocks, 4 * threads * (1 + threads / 32),
        fill_in(sort_cuh::kMove,
                {{"threads", threads},
                 {"stretch", m.word(stretch)},
                 {"count", m.word(count)},
                 {"shift", m.word(shift)},
                 {"blocks", m.word(blocks)},
                 {"key", key(m)},
                 {"position", shift == 0 ? "i" : m.input(from.positions, DType::UInt32) + "[i]"},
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
