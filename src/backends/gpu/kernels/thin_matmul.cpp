// Products of a few vectors with a matrix. Square tiles would be mostly padding, and the time is
// that of reading the matrix once, so this is a reduction that keeps a sum for each vector.

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/sizes.h"
#include "device/precedents.h"
#include "device/thin_product.h"

namespace tindra::gpu {
namespace {

constexpr int64_t kMostVectors = 8;

// A column has some lanes, which share its depth. Neighbouring threads read neighbouring elements.
constexpr std::string_view kThin = R"(
enum { FEW = ${FEW}, THREADS = ${threads} };
const u32 lanes = ${lanes}, lines = ${lines}, lane_shift = ${lane_shift}, line_shift = ${line_shift};
const u32 lane = (THREAD >> lane_shift) & (lanes - 1), line = (THREAD >> line_shift) & (lines - 1);
const idx few = ${few}, wide = ${wide}, index = block;
const idx piece = ${by_across}, matrix = ${by_cuts}, cut = piece - matrix * ${cuts};
const idx column0 = (index - piece * ${across}) * lines, column = column0 + line;
const idx first = cut * ${cut_depth}, last = column < wide ? min(${depth}, first + ${cut_depth}) : 0;
const idx a_row = ${a_row}, a_deep = ${a_deep}, b_deep = ${b_deep};
GLOBAL const ${T}* a = ${a} + (${a_offset} + matrix * ${a_batch});
GLOBAL const ${T}* b = ${b} + (${b_offset} + matrix * ${b_batch} + column * ${b_wide});
${T} sums[FEW];
#pragma unroll
for (int i = 0; i < FEW; ++i) sums[i] = 0;
for (idx k = first + lane; k < last; k += 4 * lanes) {
  // All loads are asked for before any is waited for.
  ${T} large[4], small[4 * FEW];
  #pragma unroll
  for (int j = 0; j < 4; ++j) {
    const idx deep = k + j * lanes;
    large[j] = deep < last ? b[deep * b_deep] : 0;
    #pragma unroll
    for (int i = 0; i < FEW; ++i) small[j * FEW + i] = deep < last && i < few ? a[i * a_row + deep * a_deep] : 0;
  }
  #pragma unroll
  for (int i = 0; i < 4 * FEW; ++i) sums[i % FEW] = fma(small[i], large[i / FEW], sums[i % FEW]);
}
LOCAL ${T}* totals = (LOCAL ${T}*)shared;
#pragma unroll
for (int i = 0; i < FEW; ++i) totals[i * THREADS + THREAD] = sums[i];
for (u32 left = lanes; left > 4; left /= 4) {
  BARRIER();
  const u32 apart = left / 4 << lane_shift;
  if (lane < left / 4) {
    #pragma unroll
    for (int i = 0; i < FEW; ++i) {
      LOCAL ${T}* mine = totals + i * THREADS + THREAD;
      mine[0] = (mine[0] + mine[apart]) + (mine[2 * apart] + mine[3 * apart]);
    }
  }
}
BARRIER();
for (u32 e = THREAD; e < few * lines; e += THREADS) {
  const u32 row = e >> ${lines_shift}, own = e & (lines - 1);
  ${T} total = 0;
  for (u32 j = 0; j < ${last_lanes}; ++j) total += totals[row * THREADS + (own << line_shift) + (j << lane_shift)];
  const idx at = (cut * ${batch} + matrix) * few * wide + row * ${c_row} + (column0 + own) * ${c_column};
  if (column0 + own < wide) ${epilogue}
}
)";

void add_thin(WaveSource& wave, const backend::Task& task) {
  const backend::ThinProduct p(task);
  const DType dtype = task.node->dtype();
  const int64_t threads = wave.threads(), multiprocessors = wave.facts().multiprocessors;
  // Enough lanes to fill the device, each with some eight elements; and whole sectors for a warp.
  const int64_t to_fill = ceil_div(4 * multiprocessors * threads, p.batch * p.wide);
  const int64_t wanted =
      std::min(ceil_div(p.depth, 8), std::max<int64_t>(to_fill, p.along_depth ? 32 : 1));
  const int64_t side_by_side = p.along_depth ? 1 : std::min<int64_t>(power_of_two(p.wide), 16);
  const int64_t lanes =
      std::min(power_of_two(wanted), std::max<int64_t>(threads / side_by_side, 1));
  const int64_t lines = threads / lanes, across = ceil_div(p.wide, lines);
  const int64_t each = ceil_div(p.depth, lanes);
  int64_t cuts = each <= 16
                     ? 1
                     : std::max(ceil_div(each, 4096),
                                std::min(4 * multiprocessors / (p.batch * across), each / 4));
  const bool is_split =
      backend::follow_precedent(backend::question_about("thin", task.epilogue.value()), cuts > 1,
                                [&](int split) { return split == 1 || each <= 256; }) == 1;
  const int64_t cut_depth = round_up(ceil_div(p.depth, is_split ? cuts : 1), lanes);
  cuts = ceil_div(p.depth, cut_depth);
  int64_t last_lanes = lanes;
  while (last_lanes > 4) last_lanes /= 4;

  const ir::Type partial{dtype, {1, cuts, task.node->size()}};
  const int partials = is_split ? wave.scratch(partial.bytes()) : backend::kNone;
  const backend::Loop epilogue =
      is_split ? storing_loop(partials, dtype, partial.size()) : task.epilogue.value();
  const int64_t vectors = p.few == 1 ? 1 : round_up(p.few, 4);
  KernelSource& k = wave.shared_kernel(0);
  k.begin_part(std::max({operand_reach(p.small, {p.batch, p.few, p.depth}),
                         operand_reach(p.large, {p.batch, p.depth, p.wide}), epilogue.reach}));
  k.end_part("thin", p.batch * cuts * across, ir::Type{dtype, {vectors, threads}}.bytes(),
             fill_in(kThin, {{"T", type_name(dtype)},
                             {"FEW", vectors},
                             {"threads", threads},
                             {"lanes", k.word(lanes)},
                             {"lines", k.word(lines)},
                             {"lines_shift", k.word(log2_of(lines))},
                             {"lane_shift", k.word(p.along_depth ? 0 : log2_of(lines))},
                             {"line_shift", k.word(p.along_depth ? log2_of(lanes) : 0)},
                             {"last_lanes", k.word(last_lanes)},
                             {"batch", k.index(p.batch)},
                             {"few", k.index(p.few)},
                             {"wide", k.index(p.wide)},
                             {"depth", k.index(p.depth)},
                             {"across", k.index(across)},
                             {"by_across", k.quotient("index", across)},
                             {"cuts", k.index(cuts)},
                             {"by_cuts", k.quotient("piece", cuts)},
                             {"cut_depth", k.index(cut_depth)},
                             {"a", k.input(p.small.buffer, dtype)},
                             {"a_offset", k.index(p.small.offset)},
                             {"a_batch", k.index(p.small.strides[0])},
                             {"a_row", k.index(p.small.strides[1])},
                             {"a_deep", k.index(p.small.strides[2])},
                             {"b", k.input(p.large.buffer, dtype)},
                             {"b_offset", k.index(p.large.offset)},
                             {"b_batch", k.index(p.large.strides[0])},
                             {"b_deep", k.index(p.large.strides[1])},
                             {"b_wide", k.index(p.large.strides[2])},
                             {"c_row", k.index(p.is_turned ? 1 : p.wide)},
                             {"c_column", k.index(p.is_turned ? p.few : 1)},
                             {"epilogue", loop_code(k, epilogue)}}));
  k.describe_part(cat("thin", cuts > 1 ? cat(", depth cut in ", cuts) : ""), !is_split);
  if (is_split) {
    add_reduction(wave, 1, ir::Op::Add, partial.shape,
                  loading_loop(partials, dtype, partial.size()), task.epilogue.value());
  }
}

}  // namespace

Template thin_matmul() {
  const auto refusal = [](const ir::Node& node) {
    // A short last batch stays with the kernel that the full ones compiled.
    const bool is_thin = backend::is_thin(node, kMostVectors);
    const int chosen = backend::follow_precedent(
        "thin", is_thin, [&](int was_thin) { return was_thin == 0 || is_thin; });
    return chosen == 1 ? "" : backend::kNotItsKind;
  };
  return {{.name = "thin matmul",
           .op = ir::Op::Matmul,
           .refusal = refusal,
           .takes_strides = true,
           .takes_epilogue = true},
          add_thin};
}

}  // namespace tindra::gpu
