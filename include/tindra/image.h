/// Resampling along any axes, and operations on pixels. Gradients reach the values, and the
/// positions that they are read at.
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

/// The last axis holds the three channels of a colour, each from 0 to 1. A grey has a hue of 0.
Array rgb_to_hsv(const Array& x);
Array hsv_to_rgb(const Array& x);
/// The luma of Rec. 601, in one channel and in the type of `x`.
Array rgb_to_grayscale(const Array& x);

/// For (batch, height, width, channels) with zeros around, the slopes downwards and to the right,
/// along a new last axis.
Array sobel_edges(const Array& x);

/// Spreads the channels of each pixel of (batch, height, width, channels) over a square of `block`
/// pixels a side, row by row. With `channels_first`, `x` is (batch, channels, height, width), and
/// each run of channels fills the square of one new channel.
Array depth_to_space(const Array& x, std::int64_t block, bool channels_first = false);
/// Its inverse.
Array space_to_depth(const Array& x, std::int64_t block, bool channels_first = false);

}  // namespace tindra::image
