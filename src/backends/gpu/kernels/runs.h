// Runs: 16 bytes of neighbouring elements, which a thread reads in one access and widens as it uses
// them. A run of one element serves where memory is not aligned.
#pragma once

#include "backends/gpu/codegen/loop_code.h"
#include "core/float16.h"

namespace tindra::gpu {

struct Run {
  DType dtype;
  int64_t length = 1;

  // The longest for elements whose offsets, strides and extents all divide `multiple`.
  static Run longest(DType dtype, int64_t multiple) {
    const int64_t length = 16 / static_cast<int64_t>(itemsize(dtype));
    return {dtype, length >= 4 && multiple % length == 0 ? length : 1};
  }

  [[nodiscard]] std::string type() const { return length > 1 ? "u32x4" : type_name(dtype); }

  // Element `i` of the variable `run`, in the working type.
  [[nodiscard]] std::string element(std::string_view run, std::string_view i) const {
    if (length == 1) return cat(widening_code(dtype), "(", run, ")");
    return cat(is_half(dtype) ? widening_code(dtype) : "f32_from_bits", "(bits_in_run(", run, ", ",
               128 / length, " * (", i, ")))");
  }
};

}  // namespace tindra::gpu
