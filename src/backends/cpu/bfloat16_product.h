// A batch of bfloat16 matrix products on pair_kernels.h, summed in float32 and rounded once.
//
// The left factor is packed first, for all threads. Each then takes a part of the result, and packs
// its columns of the right factor into the cache, some depth at a time. The order of a sum does not
// depend on the number of threads.
#pragma once

#include "backends/cpu/pair_kernels.h"
#include "core/shape.h"

namespace tindra::cpu {

class Bfloat16Product {
 public:
  struct Sizes {
    int64_t batch, rows, depth, columns;
  };
  // The strides are for (batch, rows, depth) and (batch, depth, columns), and may be any.
  Bfloat16Product(const PairKernels& kernels, Sizes sizes, const Shape& left_strides,
                  const Shape& right_strides);

  [[nodiscard]] int64_t scratch_bytes() const;
  // `out` is row-major.
  void run(const std::uint16_t* left, const std::uint16_t* right, std::uint16_t* out,
           void* scratch) const;

 private:
  struct Factor {
    int64_t lines, matrix_stride, line_stride, depth_stride;
    bool is_left;
  };
  // Of blocks.
  struct Range {
    int64_t first, count;
  };

  void pack_block(const Factor& factor, const std::uint16_t* matrix, int64_t line, int64_t k,
                  Pair* to) const;
  void pack(const Factor& factor, const std::uint16_t* matrix, Range lines, Range depth,
            Pair* to) const;
  void multiply(const Pair* left, const std::uint16_t* right, Range rows, Range columns,
                std::uint16_t* out) const;

  const PairKernels& kernels_;
  Sizes sizes_, blocks_;
  Factor left_, right_;
  int64_t part_rows_, part_columns_;  // The blocks of the result that a thread takes at once.
};

// Whether they get a small product right.
bool passes_self_check(const PairKernels& kernels);

}  // namespace tindra::cpu
