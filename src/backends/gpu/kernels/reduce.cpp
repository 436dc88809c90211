// Reduce and Cumulative. Both give some lanes of a block to each line along the middle axis, and
// combine in an order that depends only on the shape and the device.
#include <algorithm>
#include <cmath>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/sizes.h"
#include "device/precedents.h"

namespace tindra::gpu {
namespace {

using backend::Loop;

// Names the thread's `lane` and its `line` of (outer, chunks, inner).
constexpr std::string_view kLanes = R"(
const u32 lanes = ${lanes}, lane_shift = ${lane_shift}, lines = ${lines};
const u32 lane = (THREAD >> lane_shift) & (lanes - 1);
const idx line = (idx)block * lines + ((THREAD >> ${line_shift}) & (lines - 1));
const bool live = line < ${count};
const idx length = ${length}, inner = ${inner};
const idx chunk = ${by_inner}, outer = ${by_chunks};
const idx origin = outer * length * inner + (line - chunk * inner);
LOCAL ${T}* totals = (LOCAL ${T}*)shared;
)";

constexpr std::string_view kReduce = R"(
const idx first = (chunk - outer * ${chunks}) * ${chunk_length};
const idx last = live ? min(length, first + ${chunk_length}) : 0;
${T} total = ${identity}, value;
#pragma unroll ${unrolled}
for (idx i = first + lane; i < last; i += lanes) {
  const idx at = origin + i * inner;
  ${input}
  total = ${combine};
}
for (u32 apart = lanes / 2; apart > 0; apart /= 2) {
  if (lane >= apart && lane < 2 * apart) totals[THREAD] = total;
  BARRIER();
  if (lane < apart) {
    value = totals[THREAD + (apart << lane_shift)];
    total = ${combine};
  }
}
if (live && lane == 0) {
  const idx at = line;
  ${epilogue}
}
)";

// The same, where each element of a line is four: of WIDE lines side by side, or with WIDE of 1, in
// a row.
constexpr std::string_view kReduceFours = R"(
enum { WIDE = ${wide} };
const idx first = (chunk - outer * ${chunks}) * ${chunk_length};
const idx last = live ? min(length, first + ${chunk_length}) : 0;
${T} sums[4], values[4];
#define COMBINE(j, other) { const ${T} total = sums[j], value = other; sums[j] = ${combine}; }
#pragma unroll
for (int j = 0; j < 4; ++j) sums[j] = ${identity};
#pragma unroll ${unrolled}
for (idx i = first + lane; i < last; i += lanes) {
  const idx at = 4 * (origin + i * inner);
  ${input}
  #pragma unroll
  for (int j = 0; j < 4; ++j) COMBINE(j, values[j])
}
#pragma unroll
for (int j = WIDE; j < 4; ++j) COMBINE(0, sums[j])
for (u32 apart = lanes / 2; apart > 0; apart /= 2) {
  #pragma unroll
  for (int j = 0; j < WIDE; ++j) if (lane >= apart && lane < 2 * apart) totals[j * ${threads} + THREAD] = sums[j];
  BARRIER();
  #pragma unroll
  for (int j = 0; j < WIDE; ++j) if (lane < apart) COMBINE(j, totals[j * ${threads} + THREAD + (apart << lane_shift)])
}
#undef COMBINE
#pragma unroll
for (int j = 0; j < WIDE; ++j) if (live && lane == 0) {
  const idx at = line * WIDE + j;
  const ${T} total = sums[j];
  ${epilogue}
}
)";

// Each lane totals its own stretch, adds up the lanes before it, and goes over its stretch again.
constexpr std::string_view kCumulative = R"(
const idx first = lane * ${stretch}, last = live ? min(length, first + ${stretch}) : 0;
${T} total = ${identity}, value;
for (idx i = first; i < last && lane + 1 < lanes; ++i) {
  value = ${in}[origin + i * inner];
  total = ${combine};
}
totals[THREAD] = total;
BARRIER();
total = ${identity};
for (u32 back = lane; back > 0; --back) {
  value = totals[THREAD - (back << lane_shift)];
  total = ${combine};
}
for (idx i = first; i < last; ++i) {
  value = ${in}[origin + i * inner];
  ${out}[origin + i * inner] = total = ${combine};
}
)";

struct Lanes {
  // Neighbouring threads read neighbouring elements: lanes if lines are contiguous, else lines.
  Lanes(const WaveSource& wave, const Shape& lines_shape, int64_t wanted)
      : shape(lines_shape), threads(wave.threads()) {
    const int64_t count = shape[0] * shape[2];
    // Long lines are cut into chunks, which fill the device however few the lines are.
    const bool is_few = count < int64_t{64} * wave.facts().multiprocessors &&
                        count * shape[1] < int64_t{4096} * wave.facts().multiprocessors;
    const int64_t side_by_side =
        std::min<int64_t>(power_of_two(shape[2]), is_few ? 8 : wave.facts().warp_width);
    lanes = std::min(power_of_two(wanted), std::max<int64_t>(1, threads / side_by_side));
  }

  [[nodiscard]] int64_t blocks() const {
    return ceil_div(shape[0] * chunks * shape[2], threads / lanes);
  }

  std::string code(KernelSource& k, DType dtype) const {
    const bool contiguous = shape[2] == 1;
    return fill_in(kLanes, {{"T", type_name(dtype)},
                            {"lanes", k.word(lanes)},
                            {"lines", k.word(threads / lanes)},
                            {"lane_shift", k.word(contiguous ? 0 : log2_of(threads / lanes))},
                            {"line_shift", k.word(contiguous ? log2_of(lanes) : 0)},
                            {"count", k.index(shape[0] * chunks * shape[2])},
                            {"length", k.index(shape[1])},
                            {"inner", k.index(shape[2])},
                            {"by_inner", k.quotient("line", shape[2])},
                            {"by_chunks", k.quotient("chunk", chunks)}});
  }

  Shape shape;
  int64_t threads;
  int64_t lanes;
  int64_t chunks = 1;
};

}  // namespace

void add_reduction(WaveSource& wave, int stage, ir::Op combiner, const Shape& shape,
                   const Loop& input, const Loop& epilogue) {
  const DType dtype = input.instructions[input.yield].dtype;
  const int axis = shape[2] == 1 ? 1 : 2;
  const bool in_fours = stage == 0 && goes_in_fours(wave, input, shape[axis] % 4 == 0);
  const int64_t wide = in_fours && axis == 2 ? 4 : 1;
  Shape lines = shape;
  if (in_fours) lines[axis] /= 4;
  Lanes lanes(wave, lines, ceil_div(lines[1], 4));
  // Cut lines into chunks to fill the device, and so that no thread's own sum is long.
  const int64_t each = ceil_div(lines[1], lanes.lanes);
  const int64_t to_fill = int64_t{8} * wave.facts().multiprocessors / lanes.blocks();
  if (each > 32) lanes.chunks = std::max(ceil_div(each, 512), std::min(to_fill, each / 8));
  // One more launch will always do, and so will a sum of a few more terms in a row.
  const bool is_split =
      backend::follow_precedent(
          backend::question_about(backend::question_about(cat("split", stage), input), epilogue),
          lanes.chunks > 1, [&](int split) { return split == 1 || each <= 64; }) == 1;
  if (!is_split) lanes.chunks = 1;

  const Shape partial_shape{shape[0], lanes.chunks, shape[2]};
  const ir::Type partial{dtype, partial_shape};
  const int totals = is_split ? wave.scratch(partial.bytes()) : backend::kNone;
  KernelSource& k = wave.shared_kernel(stage);
  k.begin_part(std::max(input.reach, epilogue.reach));
  std::string text = lanes.code(k, dtype);
  text += fill_in(in_fours ? kReduceFours : kReduce,
                  {{"T", type_name(dtype)},
                   {"wide", wide},
                   // Copies of a long body would gain nothing, and take long to compile.
                   {"unrolled", input.instructions.size() > 48 ? 1
                                : in_fours                     ? 2
                                                               : 4},
                   {"threads", k.threads()},
                   {"chunks", k.index(lanes.chunks)},
                   {"chunk_length", k.index(ceil_div(lines[1], lanes.chunks))},
                   {"identity", identity_code(combiner, dtype)},
                   {"combine", primitive_code(combiner, dtype, {"total", "value"})},
                   {"input", (in_fours ? four_loop_code : loop_code)(k, input)},
                   {"epilogue", loop_code(k, is_split ? storing_loop(totals, dtype, partial.size())
                                                      : epilogue)}});
  k.end_part("reduce", lanes.blocks(), ir::Type{dtype, {wide * k.threads()}}.bytes(), text);
  if (!is_split && stage > 0) k.describe_part(cat("total of ", shape[1], " pieces"));
  if (is_split) {
    k.describe_part(cat("in ", lanes.chunks, " pieces"), false);
    add_reduction(wave, stage + 1, combiner, partial_shape,
                  loading_loop(totals, dtype, partial.size()), epilogue);
  }
}

void add_reduce(WaveSource& wave, const backend::Task& task) {
  add_reduction(wave, 0, static_cast<ir::Op>(task.node->attributes[0]),
                task.node->inputs[0]->shape(), task.loop, task.epilogue.value());
}

void add_cumulative(WaveSource& wave, const backend::Task& task) {
  const ir::Node& node = *task.node;
  const auto combiner = static_cast<ir::Op>(node.attributes[0]);
  const int64_t length = node.shape()[1];
  const Lanes lanes(wave, node.shape(), static_cast<int64_t>(std::sqrt(length)));
  KernelSource& k = wave.shared_kernel(0);
  k.begin_part(node.size());
  std::string text = lanes.code(k, node.dtype());
  text +=
      fill_in(kCumulative, {{"T", type_name(node.dtype())},
                            {"stretch", k.index(ceil_div(length, lanes.lanes))},
                            {"identity", identity_code(combiner, node.dtype())},
                            {"combine", primitive_code(combiner, node.dtype(), {"total", "value"})},
                            {"in", k.input(task.operands[0].buffer, node.dtype())},
                            {"out", k.output(task.results[0], node.dtype())}});
  k.end_part("cumulative", lanes.blocks(), ir::Type{node.dtype(), {k.threads()}}.bytes(), text);
}

}  // namespace tindra::gpu
