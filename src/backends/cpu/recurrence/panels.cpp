#include "backends/cpu/recurrence/panels.h"

#include <cstring>

#include "backends/cpu/recurrence/subnormals.h"
#include "core/thread_pool.h"

namespace tindra::cpu {

void in_team(int64_t threads, int64_t count, FunctionRef<void(int64_t, int64_t)> body) {
  threads = std::min(threads, count);
  if (threads <= 1) return body(0, count);
  parallel_for(threads, [&](int64_t i) {
    [[maybe_unused]] const FlushSubnormals flush;
    body(count * i / threads, count * (i + 1) / threads);
  });
}

Panels::Panels(DType dtype, int64_t rows, int64_t columns, int team)
    : dtype_(dtype),
      size_(static_cast<int64_t>(itemsize(dtype))),
      rows_(rows),
      columns_(columns),
      team_(rows > 0 ? team : 1) {
  const int64_t pieces = ceil_div(columns, kGemmPadding);
  const int64_t fewest =
      ceil_div(pieces, ceil_div(vector_kernels().gemm_tile_bytes, kGemmPadding * size_));
  const int64_t panels = std::min(round_up(fewest, team_), pieces);
  for (int64_t i = 1; i <= panels; ++i) starts_.push_back(pieces * i / panels * kGemmPadding);
}

void Panels::pack(char* panels, const char* from, int64_t from_stride, bool transposed) const {
  parallel_for(count(), [&](int64_t i) {
    char* to = panels + offset(i);
    if (width(i) < stride(i)) std::memset(to, 0, rows_ * stride(i) * size_);
    if (transposed) {
      vector_kernels().transpose(static_cast<int>(size_), width(i), rows_, to, stride(i),
                                 from + starts_[i] * from_stride * size_, from_stride);
    } else {
      vector_kernels().copy_rows(rows_, width(i) * size_, to, stride(i) * size_,
                                 from + starts_[i] * size_, from_stride * size_);
    }
  });
}

void Panels::unpack_sum(char* to, int64_t to_stride, const char* panels, int64_t terms,
                        int64_t apart) const {
  const TileFunction add = vector_kernels().elementwise(ir::Op::Add, dtype_);
  parallel_for(count(), [&](int64_t i) {
    for (int64_t row = 0; row < rows_; ++row) {
      char* sum = to + (row * to_stride + starts_[i]) * size_;
      const char* first = panels + offset(i) + row * stride(i) * size_;
      std::memcpy(sum, first, width(i) * size_);
      for (int64_t term = 1; term < terms; ++term)
        add(width(i), sum, sum, first + term * apart, nullptr);
    }
  });
}

void Panels::multiply(const char* panels, int64_t rows, const char* a, int64_t a_row, char* c,
                      int64_t c_row, Upcoming* upcoming, bool adds) const {
  in_team(team_, count(), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      vector_kernels().gemm(
          dtype_, {rows, width(i), rows_, a, a_row, 1, panels + offset(i), stride(i),
                   c + starts_[i] * size_, c_row, adds, first == 0 ? upcoming : nullptr, true});
    }
  });
}

void Panels::add_product(char* panels, int64_t depth, const char* a, int64_t a_row, const char* b,
                         int64_t b_row) const {
  in_team(team_, count(), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      vector_kernels().gemm(dtype_, {rows_, width(i), depth, a, 1, a_row, b + starts_[i] * size_,
                                     b_row, panels + offset(i), stride(i), true});
    }
  });
}

}  // namespace tindra::cpu
