// A tiled product of matrices that need not lie in memory as such, with a fused epilogue.
#pragma once

#include <functional>

#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {

// An operand seen as (width, depth).
struct Factor {
  bool along_depth;  // Whether that is the contiguous way.
  int64_t reach;
  // Declares two macros, whose names end with `name`. LOAD_(to, is_inside, wide, deep) reads a run
  // of RUN_ elements, counted from `origin` and from `first + start`, or zeros. NEXT_(by) is a
  // statement for when `start` is about to move. It may use `batch`. 16-bit floats stay as they are
  // unless it `widens`.
  std::function<std::string(KernelSource&, const std::string& name, const std::string& origin,
                            bool widens)>
      code;
  // For split_product.cuh, declares the pointer `name` and three functions that end with it.
  // wide_(batch, i) and deep_(i) give Places, whose `at` add up to an element's position, and
  // holds_ tells from both whether there is an element, rather than padding.
  std::function<std::string(KernelSource&, const std::string& name)> places;
  // Whether, along the contiguous way, it is made of aligned fours that are all inside or all not.
  bool is_in_fours;
};

// `shape` is (batch, rows, columns), and one of the last two is the depth.
Factor matrix_factor(const backend::Operand& operand, const ir::Type& type, int depth_axis);

struct TiledProduct {
  const char* label;
  int64_t batch, m, n, k;
  Factor a, b;
  bool is_side_by_side = false;  // Whether the result is (m, batch, n), not (batch, m, n).
  // A masked product takes only some chunks of its rows or of its depth, which its first pass
  // lists.
  bool skips_rows = false, skips_depth = false;
  // Declares their size, `live_steps`, and the macro LIVE_AT(i), the place of the i-th.
  std::function<std::string(KernelSource&)> live_code = [](KernelSource&) { return ""; };

  [[nodiscard]] int first_pass() const { return skips_rows || skips_depth; }
};

// No tile lies in two chunks.
constexpr int64_t kChunk = 128;

TiledProduct matmul_product(const backend::Task& task);

void add_tiled_product(StageSource& stage, const backend::Task& task, const TiledProduct& product);

// The same on AMD's matrix cores, and whether a product is for them.
void add_matrix_core_product(StageSource& stage, const backend::Task& task,
                             const TiledProduct& product);
bool suits_matrix_cores(const backend::DeviceProperties& properties, DType dtype, int64_t m,
                        int64_t n, int64_t k, int64_t batch);

// The same for float32 on tensor cores, and whether that is the quicker way.
void add_split_product(StageSource& stage, const backend::Task& task, const TiledProduct& product);
bool splits_floats(const backend::DeviceProperties& properties, DType dtype, int64_t m, int64_t n,
                   int64_t k, int64_t batch);

}  // namespace tindra::gpu
