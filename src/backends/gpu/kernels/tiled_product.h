// A tiled product of matrices that need not lie in memory as such, with a fused epilogue.
#pragma once

#include <functional>

#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {

// An operand seen as (width, depth).
struct Factor {
  bool along_depth;  // Whether that is the contiguous way.
  int64_t reach;
  // Declares two macros, whose names end with `name`. LOAD_(to, is_inside, wide, deep) assigns an
  // element, counted from `origin` and from `first + start`, or zero. NEXT_ is a statement for when
  // `start` is about to move by BK. It may use `batch`.
  std::function<std::string(KernelSource&, const std::string& name, const std::string& origin)>
      code;
};

// `shape` is (batch, rows, columns), and one of the last two is the depth.
Factor matrix_factor(const backend::Operand& operand, const ir::Type& type, int depth_axis);

struct TiledProduct {
  const char* label;
  int64_t batch, m, n, k;
  Factor a, b;
  bool is_side_by_side = false;  // Whether the result is (m, batch, n), not (batch, m, n).
};

void add_tiled_product(StageSource& stage, const backend::Task& task, const TiledProduct& product);

}  // namespace tindra::gpu
