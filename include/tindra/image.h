/// Resampling, along any axes. Gradients reach the values, and the positions that they are read at.
#pragma once

#include "tindra/ops/manipulation.h"

namespace tindra::image {

/// How the elements near a position are weighted.
enum class Filter : std::uint8_t {
  Nearest,   ///< The nearest alone.
  Linear,    ///< A triangle of radius 1.
  Cubic,     ///< Keys's cubic with a = -1/2, of radius 2.
  Lanczos3,  ///< A windowed sinc of radius 3.
  Lanczos5,  ///< One of radius 5.
};

/// Stretches `x` to `shape`, which has its rank. Elements are cells whose outer edges stay where
/// they are. With `antialias` a filter widens as its axis shrinks, so that every element counts.
/// `Nearest` never widens, and keeps the type. The others give integers the default float.
Array resize(const Array& x, const Shape& shape, Filter filter = Filter::Linear,
             bool antialias = true);

/// The same, where position p along `axes[i]` moves to p * scale[i] + translation[i]. Element j
/// covers the positions from j to j + 1. A result whose centre comes from outside `x` is zero. The
/// other axes keep their extents, and the filter is not `Nearest`.
Array scale_and_translate(const Array& x, const Shape& shape, const Axes& axes, const Array& scale,
                          const Array& translation, Filter filter = Filter::Linear,
                          bool antialias = true);

/// `x[coordinates]` for positions between elements, by `Nearest` or `Linear`. There is an array for
/// each leading axis, and they broadcast together. Element j is at position j, and an axis with
/// integer coordinates is not interpolated. `x` continues past its ends as `pad` would continue it.
/// The result has the type of `x`. Where it or a position is rounded, a half goes away from zero.
Array map_coordinates(const Array& x, const Arrays& coordinates, Filter filter = Filter::Linear,
                      PadMode mode = PadMode::Constant, const Operand& fill = 0);

}  // namespace tindra::image
