// A matrix that is used at every step, stored as panels of a few columns. A product then reads it
// from start to end, which memory can keep up with when it does not fit in the cache.
#pragma once

#include <vector>

#include "backends/cpu/product_shares.h"
#include "backends/cpu/vector_kernels.h"
#include "core/function_ref.h"
#include "core/shape.h"

namespace tindra::cpu {

// Has each of so many threads call `body` on its range of [0, count), taking subnormals as zero.
void in_team(int64_t threads, int64_t count, FunctionRef<void(int64_t, int64_t)> body);

// Only the layout: each function is given the memory. Strides count elements.
class Panels {
 public:
  // Products are divided among a `team` of threads.
  Panels(DType dtype, int64_t rows, int64_t columns, int team);

  [[nodiscard]] int64_t bytes() const { return rows_ * starts_.back() * size_; }

  // Both use all threads. `from` is the matrix itself or its transpose.
  void pack(char* panels, const char* from, int64_t from_stride, bool transposed) const;
  // Writes the sum of `terms` matrices that lie `apart` bytes from each other.
  void unpack_sum(char* to, int64_t to_stride, const char* panels, int64_t terms,
                  int64_t apart) const;

  // Sets c to a times the matrix, or adds that to it, for so many `rows`. Those of c are padded.
  void multiply(const char* panels, int64_t rows, const char* a, int64_t a_row, char* c,
                int64_t c_row, Upcoming* upcoming = nullptr, bool adds = false) const;
  // Adds the transpose of a times b, each of `depth` rows. Those of b are padded.
  void add_product(char* panels, int64_t depth, const char* a, int64_t a_row, const char* b,
                   int64_t b_row) const;

 private:
  [[nodiscard]] int64_t count() const { return std::ssize(starts_) - 1; }
  [[nodiscard]] int64_t offset(int64_t panel) const { return rows_ * starts_[panel] * size_; }
  [[nodiscard]] int64_t stride(int64_t panel) const { return starts_[panel + 1] - starts_[panel]; }
  [[nodiscard]] int64_t width(int64_t panel) const {
    return std::min(stride(panel), columns_ - starts_[panel]);
  }

  DType dtype_;
  int64_t size_, rows_, columns_, team_;
  std::vector<int64_t> starts_{0};  // Each panel's first column, and the end of the padding.
};

}  // namespace tindra::cpu
