// Segment, with no atomics on its values, so the same input gives the same bits.
//
// The indices are sorted. Aligned runs of the sorted order that lie within one segment are totalled
// in two levels, so even an index that fills half the batch, as padding does, is a short sum.
#include <bit>
#include <cmath>

#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {
namespace {

// A thread for each element of a (rows, width) result.
constexpr std::string_view kElement = R"(
const idx at = (idx)block * ${threads} + THREAD;
if (at < ${size}) {
  const idx width = ${width}, row = ${by_width}, column = at - row * width;
  ${T} total = ${identity}, value;
  ${body}
  ${epilogue}
}
)";

// With few indices, looking at all of them is quicker than sorting.
constexpr std::string_view kSearch = R"(
#pragma unroll 8
for (u32 i = 0; i < ${count}; ++i) {
  value = ${values}[i * width + column];
  if (${indices}[i] == (i64)row) total = ${combine};
}
)";

constexpr std::string_view kRun = R"(
if (${keys}[row * ${span}] == ${keys}[(row + 1) * ${span} - 1]) {
  #pragma unroll 8
  for (idx i = row * ${fan}; i < (row + 1) * ${fan}; ++i) {
    value = ${values}[${source} * width + column];
    total = ${combine};
  }
}
)";

// Where each row's indices start in the sorted order.
constexpr std::string_view kStart = R"(
const u32 row = block * ${threads} + THREAD;
u32 first = 0;
for (u32 step = ${top_step}; step > 0; step /= 2) {
  if (first + step <= ${count} && ${keys}[first + step - 1] < row) first += step;
}
if (row <= ${rows}) ${starts}[row] = first;
)";

constexpr std::string_view kTotal = R"(
u32 first = ${starts}[row], last = ${starts}[row + 1];
#define ADD_RANGE(from, to, element) \
  _Pragma("unroll 4") for (u32 i = (from); i < (to); ++i) { value = element; total = ${combine}; }
#define ADD_ENDS(element) { \
  const u32 head = min(last, (first + fan - 1) / fan * fan), tail = max(head, last / fan * fan); \
  ADD_RANGE(first, head, element) \
  ADD_RANGE(tail, last, element) \
  first = head / fan; \
  last = tail / fan; }
const u32 fan = ${fan};
if (last - first < fan) {
  ADD_RANGE(first, last, ${values}[${positions}[i] * width + column])
} else {
  ADD_ENDS(${values}[${positions}[i] * width + column])
  ADD_ENDS(${short_runs}[i * width + column])
  ADD_RANGE(first, last, ${long_runs}[i * width + column])
}
#undef ADD_RANGE
#undef ADD_ENDS
)";

class SegmentWriter {
 public:
  SegmentWriter(WaveSource& wave, const backend::Task& task)
      : wave_(wave),
        task_(task),
        dtype_(task.node->dtype()),
        combiner_(static_cast<ir::Op>(task.node->attributes[0])),
        combine_(primitive_code(combiner_, dtype_, {"total", "value"})),
        count_(task.node->inputs[1]->size()),
        rows_(task.node->shape()[0]),
        width_(task.node->shape()[1]) {}

  void write() {
    const int values = task_.operands[0].buffer;
    const int indices = task_.operands[1].buffer;
    const bool searches =
        count_ <= 512 && rows_ * width_ * count_ <= 64 * wave_.facts().launch_cost;
    const auto fan = std::max<int64_t>(1, static_cast<int64_t>(std::cbrt(count_)));
    const Sorted sorted = searches ? Sorted{wave_.scratch(4), wave_.scratch(4)}
                                   : add_sort(wave_, indices, count_, rows_);
    const int starts = searches ? wave_.scratch(4) : add_starts(sorted);
    const int short_runs = searches ? wave_.scratch(8) : add_runs(sorted, 0, fan, values);
    const int long_runs = searches ? wave_.scratch(8) : add_runs(sorted, 1, fan, short_runs);
    const auto search = [&](KernelSource& k) {
      return fill_in(kSearch, {{"count", k.word(count_)},
                               {"values", k.input(values, dtype_)},
                               {"indices", k.input(indices, DType::Int64)},
                               {"combine", combine_}});
    };
    const auto total = [&](KernelSource& k) {
      return fill_in(kTotal, {{"starts", k.input(starts, DType::UInt32)},
                              {"fan", k.word(fan)},
                              {"positions", k.input(sorted.positions, DType::UInt32)},
                              {"values", k.input(values, dtype_)},
                              {"short_runs", k.input(short_runs, dtype_)},
                              {"long_runs", k.input(long_runs, dtype_)},
                              {"combine", combine_}});
    };
    // One text does both, so that a short last batch needs no kernel of its own.
    add_part(searches ? "search" : "totals", searches ? 0 : sorted.next_stage + 2, rows_,
             task_.epilogue.value(), [&](KernelSource& k) {
               return fill_in(
                   "if (${searches}) {${search}} else {${total}}",
                   {{"searches", k.word(searches)}, {"search", search(k)}, {"total", total(k)}});
             });
  }

 private:
  void add_part(const char* method, int stage, int64_t rows, const backend::Loop& epilogue,
                FunctionRef<std::string(KernelSource&)> body) {
    const int64_t blocks = ceil_div(rows * width_, wave_.threads());
    KernelSource& k = wave_.shared_kernel(stage);
    k.begin_part(std::max(count_ * width_, epilogue.reach));
    k.end_part("segment", blocks, 0,
               fill_in(kElement, {{"T", type_name(dtype_)},
                                  {"threads", k.threads()},
                                  {"size", k.index(rows * width_)},
                                  {"width", k.index(width_)},
                                  {"by_width", k.quotient("at", width_)},
                                  {"identity", identity_code(combiner_, dtype_)},
                                  {"body", body(k)},
                                  {"epilogue", loop_code(k, epilogue)}}));
    k.describe_part(method, &epilogue == &task_.epilogue.value());
  }

  int add_starts(const Sorted& sorted) {
    const int starts = wave_.scratch(4 * (rows_ + 1));
    KernelSource& k = wave_.shared_kernel(sorted.next_stage);
    k.begin_part(0);
    k.end_part(
        "starts", ceil_div(rows_ + 1, k.threads()), 0,
        fill_in(kStart, {{"threads", k.threads()},
                         {"top_step", k.word(std::bit_floor(static_cast<std::uint64_t>(count_)))},
                         {"count", k.word(count_)},
                         {"rows", k.word(rows_)},
                         {"keys", k.input(sorted.keys, DType::UInt32)},
                         {"starts", k.output(starts, DType::UInt32)}}));
    k.describe_part("starts of the rows", false);
    return starts;
  }

  // Totals each `fan` rows of `below`, and returns the buffer of those totals.
  int add_runs(const Sorted& sorted, int level, int64_t fan, int below) {
    const int64_t span = level == 0 ? fan : fan * fan;
    const ir::Type type{dtype_, {count_ / span, width_}};
    const int runs = wave_.scratch(type.bytes());
    add_part(level == 0 ? "short runs" : "long runs", sorted.next_stage + level, count_ / span,
             storing_loop(runs, dtype_, type.size()), [&](KernelSource& k) {
               return fill_in(
                   kRun,
                   {{"keys", k.input(sorted.keys, DType::UInt32)},
                    {"span", k.index(span)},
                    {"fan", k.index(fan)},
                    {"values", k.input(below, dtype_)},
                    {"source", level == 0 ? k.input(sorted.positions, DType::UInt32) + "[i]" : "i"},
                    {"combine", combine_}});
             });
    return runs;
  }

  WaveSource& wave_;
  const backend::Task& task_;
  DType dtype_;
  ir::Op combiner_;
  std::string combine_;
  int64_t count_, rows_, width_;
};

}  // namespace

void add_segment(WaveSource& wave, const backend::Task& task) { SegmentWriter(wave, task).write(); }

}  // namespace tindra::gpu
