// Where a kernel's totals go: to its epilogue, or if its sums are split, to scratch for a later
// kernel.
#pragma once

#include "backends/gpu/codegen/loop_code.h"

namespace tindra::gpu {

class PartialTotals {
 public:
  // `shape` is (outer, pieces, inner). A kernel for small work holds both ways, so that a shorter
  // batch needs no other; in a large one the epilogue's registers would slow the sums.
  PartialTotals(StageSource& stage, DType dtype, Shape shape, bool is_small)
      : type_{dtype, std::move(shape)},
        holds_both_(is_small),
        buffer_(is_split() || is_small ? stage.scratch(is_split() ? type_.bytes() : 1)
                                       : backend::kNone) {}

  [[nodiscard]] bool is_split() const { return type_.shape[1] > 1; }
  [[nodiscard]] const Shape& shape() const { return type_.shape; }
  [[nodiscard]] backend::Loop loading() const {
    return loading_loop(buffer_, type_.dtype, type_.size());
  }

  // A block that takes `total` for position `at`, or for large work `four_totals` from there.
  std::string code(KernelSource& k, const backend::Loop& epilogue, bool in_fours = false) const {
    const backend::Loop storing = storing_loop(buffer_, type_.dtype, type_.size());
    if (!holds_both_)
      return (in_fours ? four_loop_code : loop_code)(k, is_split() ? storing : epilogue);
    std::string text = cat("{ if (", k.word(is_split()), ") ");
    text += cat(k.output(buffer_, type_.dtype), "[at] = total;\nelse ");
    return cat(text, loop_code(k, epilogue), "}");
  }

 private:
  ir::Type type_;
  bool holds_both_;
  int buffer_;
};

}  // namespace tindra::gpu
