/// Convolution and pooling, on arrays of (batch, space..., channels) with one to three spatial
/// axes.
#pragma once

#include <utility>

#include "tindra/array.h"

namespace tindra::nn {

/// What to add before and after each spatial axis. A negative amount cuts.
struct Padding {
  enum class Rule : std::uint8_t {
    Given,   ///< `widths`, or with none of them, nothing.
    Same,    ///< The least that gives a place for each stride, more of it after.
    Causal,  ///< Before only, so that no place reads a later one.
  };
  Rule rule = Rule::Given;
  std::vector<std::pair<std::int64_t, std::int64_t>> widths{};
};

/// How a window moves. Here and below, a Shape has an entry for each spatial axis, or one for all.
struct Sliding {
  Shape strides{1};
  Padding padding{};
  Shape dilation{1};  ///< The distance between its taps.
};

/// The products of each window with a `kernel` of (taps..., channels / groups, filters), which is
/// not flipped. Its extents say how many groups there are: each takes a run of the channels to a
/// run of the filters. A kernel with one channel is a depthwise convolution.
Array conv(const Array& x, const Array& kernel, const Sliding& sliding = {});

/// The transpose of `conv` as a function of its input, whose spatial extents were `space`. So `x`
/// has a channel for each filter, and the result has `groups` times the kernel's channels.
Array conv_transpose(const Array& x, const Array& kernel, const Shape& space,
                     const Sliding& sliding = {}, std::int64_t groups = 1);

/// The largest of each window. The gradient goes to the first that equals it.
Array max_pool(const Array& x, const Shape& size, const Sliding& sliding);
/// The mean of each window, in which padding does not count.
Array average_pool(const Array& x, const Shape& size, const Sliding& sliding);

/// The windows themselves, as (batch, places..., taps..., channels), padded with zeros.
Array windows(const Array& x, const Shape& size, const Sliding& sliding = {});

}  // namespace tindra::nn
