// Cumulative and Segment, which combine elements one after another. They keep float32 totals in
// float64, so that a long run loses nothing.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "backends/cpu/isa/scalar_math.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "core/dispatch.h"
#include "ir/builder.h"

namespace tindra::cpu {
namespace {

using ir::Op;

constexpr int64_t kColumns = 256;  // Whose totals are kept at once.

template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

// Calls `apply` with the function of two totals that `combiner` is.
template <class Apply>
void with_combiner(Op combiner, const Apply& apply) {
  switch (combiner) {
    case Op::Add: return apply([](auto a, auto b) { return add(a, b); });
    case Op::Mul: return apply([](auto a, auto b) { return multiply(a, b); });
    case Op::Max: return apply([](auto a, auto b) { return maximum(a, b); });
    default: return apply([](auto a, auto b) { return minimum(a, b); });
  }
}

template <class T>
void run_along(Op combiner, int64_t count, Total<T> total, const T* in, T* out) {
  with_combiner(combiner, [&](auto f) {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(total = f(total, Total<T>(in[i])));
  });
}

template <class T>
class TotalsKernel : public backend::Kernel {
 public:
  explicit TotalsKernel(const backend::Task& task)
      : task_(task), combiner_(task.node->as<ir::Combining>().combiner) {
    std::memcpy(&identity_,
                &ir::identity_of(combiner_, task.node->dtype())->as<ir::ConstantBits>().bits,
                sizeof(T));
    if (task.node->op == Op::Segment)
      scratch_bytes = 8 * (task.node->inputs[1]->size() + task.node->shape()[0] + 2);
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    const T* in = elements<T>(buffers, task_.operands[0].buffer);
    T* out = elements<T>(buffers, task_.results[0]);
    if (task_.node->op == Op::Cumulative) return cumulative(in, out);
    segment(in, elements<int64_t>(buffers, task_.operands[1].buffer), out,
            reinterpret_cast<int64_t*>(scratch.pointer()));
  }

 private:
  void combine_row(int64_t count, Total<T>* totals, const T* row) const {
    constexpr int64_t kWorthCalls = 32;
    if (count < kWorthCalls) {
      return with_combiner(combiner_, [&](auto f) {
        for (int64_t i = 0; i < count; ++i) totals[i] = f(totals[i], Total<T>(row[i]));
      });
    }
    if constexpr (std::is_same_v<T, Total<T>>) return combine_(count, totals, totals, row, nullptr);
    std::array<Total<T>, kColumns> wide;
    widen_(count, wide.data(), row, nullptr, nullptr);
    combine_(count, totals, totals, wide.data(), nullptr);
  }

  // Calls f(item, first column, columns, totals) with fresh totals, for all of (items, width).
  template <class F>
  void for_each_block(int64_t items, int64_t width, const F& f) const {
    const int64_t blocks = ceil_div(width, kColumns);
    const int64_t work = task_.node->inputs[0]->size() + task_.node->size();
    parallel_ranges(items * blocks, 4 * work / (items * blocks), 1,
                    [&](int64_t first, int64_t last) {
                      std::array<Total<T>, kColumns> totals;
                      for (int64_t i = first; i < last; ++i) {
                        const int64_t column = i % blocks * kColumns;
                        const int64_t count = std::min(kColumns, width - column);
                        std::fill_n(totals.begin(), count, identity_);
                        f(i / blocks, column, count, totals.data());
                      }
                    });
  }

  void cumulative(const T* in, T* out) const {
    const Shape& shape = task_.node->shape();
    for_each_block(shape[0], shape[2],
                   [&](int64_t outer, int64_t column, int64_t count, Total<T>* totals) {
                     if (shape[2] == 1) {
                       return run_along(combiner_, shape[1], totals[0], in + outer * shape[1],
                                        out + outer * shape[1]);
                     }
                     for (int64_t i = 0, at = outer * shape[1] * shape[2] + column; i < shape[1];
                          ++i, at += shape[2]) {
                       combine_row(count, totals, in + at);
                       std::copy_n(totals, count, out + at);
                     }
                   });
  }

  void segment(const T* in, const int64_t* indices, T* out, int64_t* scratch) const {
    const int64_t rows = task_.node->shape()[0];
    const int64_t width = task_.node->shape()[1];
    const int64_t total = task_.node->inputs[1]->size();
    // A counting sort, after which row r has order[starts[r]] up to order[starts[r + 1]].
    int64_t* starts = scratch;
    int64_t* order = scratch + rows + 2;
    const auto is_kept = [&](int64_t i) { return indices[i] >= 0 && indices[i] < rows; };
    std::fill_n(starts, rows + 2, 0);
    for (int64_t i = 0; i < total; ++i) {
      if (is_kept(i)) ++starts[indices[i] + 2];
    }
    std::partial_sum(starts, starts + rows + 2, starts);
    for (int64_t i = 0; i < total; ++i) {
      if (is_kept(i)) order[starts[indices[i] + 1]++] = i;
    }
    for_each_block(rows, width, [&](int64_t row, int64_t column, int64_t count, Total<T>* totals) {
      for (int64_t i = starts[row]; i < starts[row + 1]; ++i) {
        constexpr int kAhead =
            8;  // The rows are scattered, so the processor cannot guess the next.
        if (i + kAhead < starts[rows]) __builtin_prefetch(in + order[i + kAhead] * width + column);
        combine_row(count, totals, in + order[i] * width + column);
      }
      std::copy_n(totals, count, out + row * width + column);
    });
  }

  backend::Task task_;
  Op combiner_;
  T identity_{};
  TileFunction widen_ = vector_kernels().cast(dtype_of<T>(), dtype_of<Total<T>>());
  TileFunction combine_ = vector_kernels().elementwise(combiner_, dtype_of<Total<T>>());
};

}  // namespace

KernelPointer make_running_totals(const backend::Task& task) {
  return dispatch(task.node->dtype(), [&]<class T>(T) -> KernelPointer {
    return std::make_unique<
        TotalsKernel<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>>>(task);
  });
}

}  // namespace tindra::cpu
