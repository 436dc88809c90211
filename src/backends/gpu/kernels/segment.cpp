// Segment, with no atomics on its values, so the same input gives the same bits.
//
// The indices are sorted. Aligned runs of the sorted order that lie within one segment are totalled
// in two levels, so even an index that fills half the batch, as padding does, is a short sum.
#include <bit>
#include <cmath>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/segment.cuh.h"
#include "backends/gpu/kernels/sort.h"

namespace tindra::gpu {
namespace {

// Keys in order, and the position that each came from, as uint32 scratch buffers.
struct Sorted {
  int keys, positions;
  int next_stage = 0;
};

class SegmentWriter {
 public:
  SegmentWriter(StageSource& stage, const backend::Task& task)
      : stage_(stage),
        task_(task),
        dtype_(task.node->dtype()),
        combiner_(task.node->as<ir::Combining>().combiner),
        combine_(primitive_code(combiner_, dtype_, {"total", "value"})),
        count_(task.node->inputs[1]->size()),
        rows_(task.node->shape()[0]),
        width_(task.node->shape()[1]) {}

  void write() {
    const int stored = task_.operands[0].buffer;
    const backend::Loop values =
        stored == backend::kNone ? task_.loop : loading_loop(stored, dtype_, count_ * width_);
    const int indices = task_.operands[1].buffer;
    const bool searches =
        count_ <= 512 && rows_ * width_ * count_ <= 64 * stage_.properties().launch_cost;
    const auto fan = std::max<int64_t>(1, static_cast<int64_t>(std::cbrt(count_)));
    const Sorted sorted = searches ? Sorted{stage_.scratch(4), stage_.scratch(4)} : sort_indices();
    const int starts = searches ? stage_.scratch(4) : add_starts(sorted);
    const int short_runs = searches ? stage_.scratch(8) : add_runs(sorted, 0, fan, values);
    const int long_runs =
        searches
            ? stage_.scratch(8)
            : add_runs(sorted, 1, fan, loading_loop(short_runs, dtype_, count_ / fan * width_));
    const auto search = [&](KernelSource& k) {
      return fill_in(segment_cuh::kSearch, {{"count", k.word(count_)},
                                            {"load", load_code(k, values, "i")},
                                            {"indices", k.input(indices, DType::Int64)},
                                            {"combine", combine_}});
    };
    const auto total = [&](KernelSource& k) {
      return fill_in(segment_cuh::kTotal, {{"starts", k.input(starts, DType::UInt32)},
                                           {"fan", k.word(fan)},
                                           {"load", load_code(k, values, sorted_row(k, sorted))},
                                           {"short_runs", k.input(short_runs, dtype_)},
                                           {"long_runs", k.input(long_runs, dtype_)},
                                           {"combine", combine_}});
    };
    // One text does both, so that a short last batch needs no kernel of its own.
    add_part(searches ? "search" : "totals", searches ? 0 : sorted.next_stage + 2, rows_,
             task_.epilogue.value(), [&](KernelSource& k) {
               return fill_in(
                   "if ($searches) {$search} else {$total}",
                   {{"searches", k.word(searches)}, {"search", search(k)}, {"total", total(k)}});
             });
  }

 private:
  std::string load_code(KernelSource& k, const backend::Loop& values,
                        const std::string& row) const {
    return fill_in(segment_cuh::kLoad,
                   {{"source", row}, {"yield", row_loop_code(k, values, false, {width_})}});
  }

  static std::string sorted_row(KernelSource& k, const Sorted& sorted) {
    return k.input(sorted.positions, DType::UInt32) + "[i]";
  }

  void add_part(const char* method, int pass, int64_t rows, const backend::Loop& epilogue,
                FunctionRef<std::string(KernelSource&)> body) {
    const int64_t blocks = ceil_div(rows * width_, stage_.threads());
    KernelSource& k = stage_.shared_kernel(pass);
    k.begin_part(std::max({count_ * width_, task_.loop.reach, epilogue.reach}));
    k.end_part("segment", blocks, 0,
               fill_in(segment_cuh::kElement, {{"T", type_name(dtype_)},
                                               {"threads", k.threads()},
                                               {"size", k.index(rows * width_)},
                                               {"width", k.index(width_)},
                                               {"by_width", k.quotient("at", width_)},
                                               {"identity", identity_code(combiner_, dtype_)},
                                               {"body", body(k)},
                                               {"epilogue", loop_code(k, epilogue)}}));
    k.describe_part(method, &epilogue == &task_.epilogue.value());
  }

  // Those that are out of range get the key `rows_`.
  Sorted sort_indices() {
    Sorted sorted{stage_.scratch(4 * count_), stage_.scratch(4 * count_)};
    const auto key = [&](KernelSource& k) {
      return fill_in(
          "(u32)min((u64)$indices[i], (u64)$rows)",
          {{"indices", k.input(task_.operands[1].buffer, DType::Int64)}, {"rows", k.word(rows_)}});
    };
    const auto store = [&](KernelSource& k, int64_t /*first*/) {
      return fill_in("$keys[to] = key, $positions[to] = position",
                     {{"keys", k.output(sorted.keys, DType::UInt32)},
                      {"positions", k.output(sorted.positions, DType::UInt32)}});
    };
    const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(rows_)));
    sorted.next_stage = add_sort(stage_, {1, count_, count_, bits, key, store});
    return sorted;
  }

  int add_starts(const Sorted& sorted) {
    const int starts = stage_.scratch(4 * (rows_ + 1));
    KernelSource& k = stage_.shared_kernel(sorted.next_stage);
    k.begin_part(0);
    k.end_part("starts", ceil_div(rows_ + 1, k.threads()), 0,
               fill_in(segment_cuh::kStart,
                       {{"threads", k.threads()},
                        {"top_step", k.word(std::bit_floor(static_cast<std::uint64_t>(count_)))},
                        {"count", k.word(count_)},
                        {"rows", k.word(rows_)},
                        {"keys", k.input(sorted.keys, DType::UInt32)},
                        {"starts", k.output(starts, DType::UInt32)}}));
    k.describe_part("starts of the rows", false);
    return starts;
  }

  // Totals each `fan` rows of `below`, and returns the buffer of those totals.
  int add_runs(const Sorted& sorted, int level, int64_t fan, const backend::Loop& below) {
    const int64_t span = level == 0 ? fan : fan * fan;
    const ir::Type type{dtype_, {count_ / span, width_}};
    const int runs = stage_.scratch(type.bytes());
    add_part(level == 0 ? "short runs" : "long runs", sorted.next_stage + level, count_ / span,
             storing_loop(runs, dtype_, type.size()), [&](KernelSource& k) {
               return fill_in(
                   segment_cuh::kRun,
                   {{"keys", k.input(sorted.keys, DType::UInt32)},
                    {"span", k.index(span)},
                    {"fan", k.index(fan)},
                    {"load", load_code(k, below, level == 0 ? sorted_row(k, sorted) : "i")},
                    {"combine", combine_}});
             });
    return runs;
  }

  StageSource& stage_;
  const backend::Task& task_;
  DType dtype_;
  ir::Op combiner_;
  std::string combine_;
  int64_t count_, rows_, width_;
};

}  // namespace

void add_segment(StageSource& stage, const backend::Task& task) {
  SegmentWriter(stage, task).write();
}

}  // namespace tindra::gpu
