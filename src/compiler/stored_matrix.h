// Recognises a matrix that is only a decoding of narrower numbers, such as a quantised weight.
#pragma once

#include <optional>

#include "ir/packed_matmul.h"

namespace tindra::compiler {

struct StoredMatrix {
  ir::Values
      operands;  // Those of a PackedMatmul, from its codes on. They are views where possible.
  ir::Packing packing;
};

// For `x`, taken as (depth, columns). The steps are known by what they compute, in any order of
// views: casts, any bit operations that take a byte's halves, and a zero and a scale for each
// column, or for each group of rows of it. A rounding to 16 bits among them is left out.
std::optional<StoredMatrix> stored_matrix(const ir::Value& x, int64_t depth, int64_t columns);

}  // namespace tindra::compiler
