// What the convolution and pooling layers share.
#pragma once

#include "nn/layers/builtin.h"
#include "tindra/convolution.h"
#include "tindra/ops/manipulation.h"

namespace tindra::nn {

// The spatial axes of a layer, by its class's name, and where its input has its channels.
class Space {
 public:
  explicit Space(Settings& settings);
  Space(Settings& settings, int rank);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] bool has_channels_first() const { return has_channels_first_; }

  // A setting with a positive number for each axis, or one for all.
  Shape sizes(Settings& settings, std::string_view key,
              const std::optional<Shape>& fallback = {}) const;
  // A setting that is a number, or for each axis a number or a pair; with one axis, just the pair.
  // The batch and the channels get zeros.
  PadWidths widths(Settings& settings, std::string_view key) const;
  // The only input, with its channels last.
  [[nodiscard]] Array input(const Tensors& inputs) const;
  [[nodiscard]] Tensors output(const Array& y) const;

 private:
  int rank_;
  bool has_channels_first_;
};

Padding padding_of(Settings& settings);

// Images at another `size`, by the settings that Resizing and keras.ops.image.resize share.
GateFunction resizer(Settings& settings, const Shape& size);

// Keras takes one number for all axes, but not a list of one.
inline Json one_or_all(const Shape& sizes) {
  return sizes.size() == 1 ? Json(sizes[0]) : Json(sizes);
}

}  // namespace tindra::nn
