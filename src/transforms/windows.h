// Sliding windows as views, which fuse into whatever reads them. Arrays have the axes of
// ir/convolution.h.
#pragma once

#include "core/function_ref.h"
#include "ir/convolution.h"

namespace tindra::transforms {

// `x` between `before` and `after` copies of `fill` along `axis`. A negative count cuts.
ir::Value padded(const ir::Value& x, std::size_t axis, int64_t before, int64_t after,
                 double fill = 0);

// The windows of `x` as (batch * places, taps, channels), with `fill` outside it.
ir::Value windows(const ir::Value& x, const ir::Convolution& form, double fill = 0);

// Combines `term` of the `operands`, which are (rows, taps, channels), along the taps.
ir::Value over_taps(ir::Op combiner, const ir::Values& operands,
                    FunctionRef<ir::Value(const ir::Values&)> term);

// The way back, from places to the input that they read. Each axis of the input is cut into cells
// of one stride, in which a position is a phase. A cell is read by a few places in a row: its
// window.
struct Phases {
  explicit Phases(const ir::Convolution& forward);

  // `y`, of (batch * cells, phases, channels), as the input.
  [[nodiscard]] ir::Value interleaved(const ir::Value& y) const;

  ir::Convolution forward;
  // Its input is `forward`'s output, and its places are the cells. Its tap j of J reads the place
  // that reaches phase r with the offset (J - 1 - j) * stride + r, counted in dilations where the
  // stride is 1.
  ir::Convolution back;
  Shape counts;  // Of the phases that any place reaches.
};

}  // namespace tindra::transforms
