// GEMV: which shapes it suits, and how its depth is shared among lanes and blocks (split-K).
#include "device/gemv.h"

#include <algorithm>

#include "backends/gpu/kernels/gemv.cuh.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/partial_totals.h"
#include "backends/gpu/kernels/runs.h"
#include "backends/gpu/kernels/sizes.h"
#include "ir/packed_matmul.h"

namespace tindra::gpu {
namespace {

using Pairs = ir::Packing::Pairs;

// With more vectors the arithmetic takes longer than the reading, though codes have no better way.
constexpr int64_t kMostVectors = 8, kMostVectorsForCodes = 16, kLeastMatrix = 1 << 14;

// What a thread reads of the matrix in one access: so many columns, and so many rows of them.
struct MatrixAccess {
  int64_t columns = 1, deep = 1, bytes = 0;
  std::string type;
  std::string element;  // Of the variable `run`, at row `d` and column `c`.
  int64_t columns_in_byte = 1, rows_in_byte = 1;
};

// What the offsets of the matrix's lines, and the length of each, are all multiples of.
int64_t alignment_of(const backend::Gemv& p, int64_t length) {
  return p.large.offset | p.large.strides[0] | p.large.strides[p.along_depth ? 2 : 1] | length;
}

MatrixAccess access_to_floats(const backend::Gemv& p, DType dtype) {
  const Run run = Run::longest(dtype, alignment_of(p, p.along_depth ? p.depth : p.wide));
  MatrixAccess access{.bytes = ir::Type{dtype, {run.length}}.bytes(),
                      .type = run.type(),
                      .element = run.element("run", p.along_depth ? "d" : "c")};
  (p.along_depth ? access.deep : access.columns) = run.length;
  return access;
}

// Four bytes at a time, as each code needs a sum of its own.
MatrixAccess access_to_codes(const backend::Gemv& p, const ir::Packing& packing) {
  MatrixAccess access{.columns_in_byte = packing.pairs == Pairs::AlongColumns ? 2 : 1,
                      .rows_in_byte = packing.pairs == Pairs::AlongDepth ? 2 : 1};
  const int64_t length =
      p.along_depth ? p.depth / access.rows_in_byte : ceil_div(p.wide, access.columns_in_byte);
  access.bytes = alignment_of(p, length) % 4 == 0 ? 4 : 1;
  access.type = access.bytes == 4 ? "u32" : "u8";
  access.columns = access.columns_in_byte * (p.along_depth ? 1 : access.bytes);
  access.deep = access.rows_in_byte * (p.along_depth ? access.bytes : 1);
  const int64_t bits = packing.pairs == Pairs::None ? 8 : 4;
  access.element =
      fill_in("($word)((u32)run << ($rest - c % $columns * $across - d * $down)) >> $rest",
              {{"word", packing.is_signed ? "i32" : "u32"},
               {"rest", 32 - bits},
               {"columns", access.columns},
               {"across", 8 / access.columns_in_byte},
               {"down", 8 / access.rows_in_byte}});
  return access;
}

// Which elements of the matrix each thread reads.
struct GemvTiling {
  GemvTiling(const StageSource& stage, const backend::Gemv& p, const MatrixAccess& access)
      : vectors(p.few == 1 ? 1 : std::max<int64_t>(power_of_two(p.few), 4)),
        runs(p.along_depth && access.deep > 2 && p.wide >= 1024 ? 4 : 1),
        columns(runs * access.columns) {
    const int64_t threads = stage.threads(), multiprocessors = stage.properties().multiprocessors;
    if (p.along_depth) {
      // Enough lanes to fill the device and to read whole lines of the cache, with work for each.
      const int64_t to_fill = ceil_div(4 * multiprocessors * threads * columns, p.batch * p.wide);
      const int64_t fewest = access.bytes > 8 ? 16 : 32;
      // For several vectors and short lines, adding up many lanes would be most of the work.
      const int64_t each = vectors > 1 && to_fill <= fewest ? 32 : 8;
      const int64_t wanted = std::min(ceil_div(p.depth, each), std::max(to_fill, fewest));
      width = threads * columns / std::clamp(power_of_two(wanted), columns, threads);
    } else {
      // A multiprocessor can wait for only so many requests, so each had better be for a whole line
      // of the cache. Wider strips are quicker still, if there are enough of them.
      int64_t lines = 128 / access.bytes;
      if (p.batch * p.wide >= 4 * multiprocessors * lines * columns) lines *= 2;
      lines = std::max(lines, threads / power_of_two(ceil_div(p.depth, 4)));
      width = std::min({lines * columns, threads, std::max(power_of_two(p.wide), columns)});
    }
    lanes = threads * columns / width;
    across = ceil_div(p.wide, width);
    // The depth is split if blocks are few and long, and so that no thread's own sum is long. A
    // cluster adds up its own splits, and more need a second launch.
    constexpr int64_t kMostClustered = 8;
    const int64_t each = ceil_div(p.depth, lanes * access.deep);
    const int64_t work = each * runs * ceil_div(vectors, 4);
    const int64_t to_fill = std::min(2 * multiprocessors / (p.batch * across), each / 3);
    const int64_t fewest = ceil_div(each * access.deep, 4096);
    const bool clusters = stage.properties().has_clusters && fewest == 1 && to_fill > 1 &&
                          work > 8 && (to_fill < 2 * kMostClustered || work <= 24 * kMostClustered);
    if (clusters) cluster = std::min(power_of_two(to_fill + 1) / 2, kMostClustered);
    splits = clusters ? cluster : std::max(fewest, work > 24 ? to_fill : 1);
    split_depth = round_up(ceil_div(p.depth, splits), lanes * access.deep);
    if (!clusters) splits = ceil_div(p.depth, split_depth);
  }

  int64_t vectors, runs, columns;  // Of a thread.
  int64_t width, lanes;            // A block's columns, and the threads that share each.
  int64_t across, splits, split_depth, cluster = 1;
};

void add_gemv(StageSource& stage, const backend::Task& task, const backend::Gemv& p,
              const MatrixAccess& access) {
  const ir::Node& node = *task.node;
  const DType working = working_type(node.dtype()), of_small = node.inputs[0]->dtype();
  const GemvTiling t(stage, p, access);
  const backend::Operand &a = p.small, &b = p.large;
  const int64_t aligned = a.offset | a.strides[0] | (p.few > 1 ? a.strides[1] : 0) | access.deep;
  const Run small =
      Run::longest(of_small, a.strides[2] == 1 && is_floating(of_small) ? aligned : 1);
  const int64_t threads = stage.threads(), blocks = p.batch * t.splits * t.across;
  const int64_t smalls = access.deep / small.length;
  const int64_t folded = std::clamp<int64_t>(16 / t.columns, 1, t.vectors);
  const int64_t room = std::max(folded * t.columns, t.vectors) * threads;
  // The loads that wait in a thread's registers.
  const int64_t step_bytes = t.runs * std::max<int64_t>(access.bytes, 4) +
                             4 * t.vectors * std::max(smalls, ceil_div(access.deep, 2));
  const int64_t ahead = std::clamp<int64_t>(power_of_two(128 / step_bytes), 1, 8);
  // A lane that keeps to neighbouring rows seldom needs other scales.
  const bool has_scales = node.inputs.size() > ir::kScales;
  const int64_t span = has_scales && !p.along_depth ? t.split_depth / t.lanes : t.split_depth;
  // Narrower elements need more sums, which leave too few registers to hold the first loads.
  const bool reads_early = stage.properties().starts_kernels_early &&
                           node.inputs[1]->dtype() == DType::Float32 &&
                           std::ranges::count(task.settled, b.buffer) > 0;

  const PartialTotals totals(stage, working, {1, t.splits / t.cluster, node.size()}, false);
  const backend::Loop& epilogue = task.epilogue.value();
  KernelSource& k = stage.shared_kernel(0);
  k.begin_part(std::max({operand_reach(a, {p.batch, p.few, p.depth}),
                         operand_reach(b, {p.batch, p.depth, p.wide}), epilogue.reach,
                         t.splits * node.size(), 2 * t.split_depth * t.splits}));
  const auto table = [&](int which, const char* row, const char* column) -> std::string {
    if (!has_scales) return "0";
    const auto& [buffer, offset, strides] = task.operands[which];
    return fill_in("$table[$offset + $row * $down + $column * $across]",
                   {{"table", k.input(buffer, node.inputs[which]->dtype())},
                    {"offset", k.index(offset)},
                    {"row", row},
                    {"down", k.index(strides[1])},
                    {"column", column},
                    {"across", k.index(strides[2])}});
  };
  const DType of_large = node.inputs[1]->dtype();
  const std::string text = fill_in(
      gemv_cuh::kText,
      {{"T", type_name(working)},
       {"A", type_name(of_small)},
       {"B", type_name(of_large)},
       {"Run", access.type},
       {"stream", access.bytes < 16 ? "*" : "stream_run"},
       {"SmallRun", small.type()},
       {"large_element", access.element},
       {"small_element", small.element("part", "d % (DEEP / SMALLS)")},
       {"multiply_add", is_floating(working) ? "fma(x, y, sum)" : "(i32)((u32)(x * y) + (u32)sum)"},
       {"columns_in_byte", access.columns_in_byte},
       {"rows_in_byte", access.rows_in_byte},
       {"FEW", t.vectors},
       {"COLUMNS", t.columns},
       {"DEEP", access.deep},
       {"RUNS", t.runs},
       {"SMALLS", smalls},
       {"AHEAD", ahead},
       {"FOLDED", folded},
       {"cluster", t.cluster},
       {"room", room},
       {"threads", threads},
       {"lanes", k.word(t.lanes)},
       {"width", k.word(t.width)},
       {"width_shift", k.word(log2_of(t.width))},
       {"lane_shift", k.word(p.along_depth ? 0 : log2_of(t.width / t.columns))},
       {"line_shift", k.word(p.along_depth ? log2_of(t.lanes) : 0)},
       {"span", k.index(span)},
       {"lanes_apart", k.index(span < t.split_depth ? span : access.deep)},
       {"step", k.index(span < t.split_depth ? access.deep : t.lanes * access.deep)},
       {"batch", k.index(p.batch)},
       {"few", k.index(p.few)},
       {"wide", k.index(p.wide)},
       {"depth", k.index(p.depth)},
       {"across", k.index(t.across)},
       {"by_across", k.quotient("strip", t.across)},
       {"splits", k.index(t.splits)},
       {"by_splits", k.quotient("index", t.splits)},
       {"split_depth", k.index(t.split_depth)},
       {"a", k.input(a.buffer, of_small)},
       {"a_offset", k.index(a.offset)},
       {"a_batch", k.index(a.strides[0])},
       {"a_row", k.index(a.strides[1])},
       {"a_deep", k.index(a.strides[2])},
       {"b", k.input(b.buffer, of_large)},
       {"b_offset", k.index(b.offset)},
       {"b_batch", k.index(b.strides[0])},
       {"b_deep", k.index(b.strides[1])},
       {"b_wide", k.index(b.strides[2])},
       {"c_row", k.index(p.is_turned ? 1 : p.wide)},
       {"c_column", k.index(p.is_turned ? p.few : 1)},
       {"has_scales", int{has_scales}},
       {"group", table(ir::kGroups, "0", "(deep + d)")},
       {"scale", table(ir::kScales, "held", "own")},
       {"zero", table(ir::kZeros, "held", "own")},
       {"prefetch", totals.is_split() ? "" : prefetch_code(k, epilogue)},
       {"reads_early", int{reads_early}},
       {"await", k.await_earlier_kernels()},
       {"epilogue", totals.code(k, epilogue)}});
  // Siblings that share its launch, as a gated layer's two products do, then all run at once.
  if (t.vectors == 1 && t.runs == 1 && !has_scales && t.cluster > 1) k.share_registers_among(4);
  k.form_clusters(static_cast<int>(t.cluster));
  const int64_t sent = t.cluster > 1 ? round_up(t.vectors * t.width, t.cluster) : 0;
  k.end_part("thin", blocks, ir::Type{working, {room + sent}}.bytes(), text);
  k.describe_part(cat("thin", t.splits > 1 ? cat(", depth cut in ", t.splits) : ""),
                  !totals.is_split());
  if (totals.is_split())
    add_reduction(stage, 1, ir::Op::Add, totals.shape(), totals.loading(), epilogue);
}

}  // namespace

Template gemv() {
  const auto refusal = [](const ir::Node& node) {
    // Tiles read a small matrix as quickly, and then a short last batch needs no new kernel.
    const int64_t matrix = node.inputs[0]->shape()[2] * std::max(node.shape()[1], node.shape()[2]);
    return backend::is_gemv(node, matrix < kLeastMatrix ? 1 : kMostVectors) ? ""
                                                                            : backend::kNotItsKind;
  };
  return {{.name = "thin matmul",
           .op = ir::Op::Matmul,
           .refusal = refusal,
           .takes_strides = true,
           .takes_epilogue = true,
           .takes_16_bits = true},
          [](StageSource& stage, const backend::Task& task) {
            const backend::Gemv p(task);
            add_gemv(stage, task, p, access_to_floats(p, task.node->dtype()));
          }};
}

Template packed_gemv() {
  const auto refusal = [](const ir::Node& node) {
    const bool ends_in_half_a_byte =
        node.as<ir::Packing>().pairs == Pairs::AlongDepth && node.inputs[0]->shape()[2] % 2 != 0;
    const bool suits =
        node.shape()[1] <= std::min<int64_t>(node.shape()[2], kMostVectorsForCodes) &&
        !is_half(node.inputs[ir::kCodes]->dtype()) && !ends_in_half_a_byte;
    return suits ? "" : backend::kNotItsKind;
  };
  return {{.name = "thin matmul of codes",
           .op = ir::Op::PackedMatmul,
           .refusal = refusal,
           .takes_strides = true,
           .takes_epilogue = true,
           .reference =
               [](const ir::Node& node, const ir::Values& operands) {
                 return backend::ReferenceResults{{ir::unpacked_matmul(node, operands)}, {nullptr}};
               }},
          [](StageSource& stage, const backend::Task& task) {
            const backend::Gemv p(task);
            add_gemv(stage, task, p, access_to_codes(p, task.node->as<ir::Packing>()));
          }};
}

}  // namespace tindra::gpu
