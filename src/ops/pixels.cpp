// The colours of pixels, their differences from their neighbours, and their layout.
#include <array>

#include "ops/support.h"
#include "tindra/image.h"

namespace tindra::image {
namespace {

// Each channel, which keeps its axis, in at least 32 bits.
Arrays channels_of(Name name, const Array& x) {
  if (x.ndim() == 0 || x.shape().back() != 3)
    fail(name, ": received shape ", x.shape(), ", expected 3 channels in the last axis");
  return split(wide_floats(x), 3, -1);
}

// The batch, the height, the width and the channels.
std::array<int64_t, 4> image_extents(Name name, const Array& x, bool channels_first = false) {
  if (x.ndim() != 4) fail(name, ": received shape ", x.shape(), ", expected four axes");
  const Shape shape = channels_first ? extents(x.shape(), {0, 2, 3, 1}) : x.shape();
  return {shape[0], shape[1], shape[2], shape[3]};
}

Array regrouped(const Array& x, const Shape& parts, const Axes& order, const Shape& shape) {
  return reshape(permute_dims(reshape(x, parts), order), shape);
}

}  // namespace

Array rgb_to_hsv(const Array& x) {
  const Arrays rgb = channels_of("rgb_to_hsv", x);
  const Array &red = rgb[0], &green = rgb[1], &blue = rgb[2];
  const Array value = maximum(maximum(red, green), blue);
  const Array chroma = value - minimum(minimum(red, green), blue);
  // The hue starts at the strongest primary, and leans towards the stronger of the others.
  const Array is_red = red == value, is_green = green == value;
  const Array primary = where(is_red, 0, where(is_green, 2, 4));
  const Array lean = where(is_red, green - blue, where(is_green, blue - red, red - green));
  const Array turns = (primary + lean / where(chroma > 0, chroma, 1)) / 6;
  const Array hue = where(chroma > 0, where(turns < 0, turns + 1, turns), 0);
  const Array saturation = where(value > 0, chroma, 0) / where(value > 0, value, 1);
  return astype(concat({hue, saturation, value}, -1), float_type(x.dtype()));
}

Array hsv_to_rgb(const Array& x) {
  const Arrays hsv = channels_of("hsv_to_rgb", x);
  // A primary is full within a sixth of a turn of its own hue, and fades over the next sixth.
  const Array sixths = 6 * (hsv[0] - floor(hsv[0])) - arange(0, 6, 2, hsv[0].dtype());
  const Array fading = clip(2 - abs(abs(sixths) - 3), 0, 1);
  return astype(hsv[2] * (1 - hsv[1] * fading), float_type(x.dtype()));
}

Array rgb_to_grayscale(const Array& x) {
  const Arrays rgb = channels_of("rgb_to_grayscale", x);
  return astype(0.2989 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2], x.dtype());
}

Array sobel_edges(const Array& x) {
  image_extents("sobel_edges", x);
  const Array padded = pad(to_float(x), {{0, 0}, {1, 1}, {1, 1}, {0, 0}});
  // The neighbours before (0), the pixels themselves (1), or the neighbours after (2).
  const auto shifted = [&](const Array& y, int axis, int64_t start) {
    return array_of(ir::slice_axis(node_of(y), axis, start, x.shape()[axis], 1));
  };
  const auto slope = [&](int along, int across) {
    const Array rise = shifted(padded, along, 2) - shifted(padded, along, 0);
    return shifted(rise, across, 0) + 2 * shifted(rise, across, 1) + shifted(rise, across, 2);
  };
  return stack({slope(1, 2), slope(2, 1)}, -1);
}

Array depth_to_space(const Array& x, int64_t block, bool channels_first) {
  const auto [n, h, w, depth] = image_extents("depth_to_space", x, channels_first);
  if (block < 1 || depth % block != 0 || depth / block % block != 0) {
    fail("depth_to_space: received ", depth, " channels and a block of ", block,
         ", expected a positive block whose square divides the channels");
  }
  const int64_t k = block, c = depth / k / k;
  if (channels_first)
    return regrouped(x, {n, c, k, k, h, w}, {0, 1, 4, 2, 5, 3}, {n, c, h * k, w * k});
  return regrouped(x, {n, h, w, k, k, c}, {0, 1, 3, 2, 4, 5}, {n, h * k, w * k, c});
}

Array space_to_depth(const Array& x, int64_t block, bool channels_first) {
  const auto [n, height, width, c] = image_extents("space_to_depth", x, channels_first);
  if (block < 1 || height % block != 0 || width % block != 0) {
    fail("space_to_depth: received images of ", height, " by ", width, " and a block of ", block,
         ", expected a positive block that divides both");
  }
  const int64_t k = block, h = height / k, w = width / k;
  if (channels_first)
    return regrouped(x, {n, c, h, k, w, k}, {0, 1, 3, 5, 2, 4}, {n, c * k * k, h, w});
  return regrouped(x, {n, h, k, w, k, c}, {0, 1, 3, 2, 4, 5}, {n, h, w, k * k * c});
}

}  // namespace tindra::image
