// What the convolution and pooling layers share.
#pragma once

#include "nn/layers/builtin.h"
#include "tindra/convolution.h"

namespace tindra::nn {

// The spatial axes of a layer, by its class's name, and where its input has its channels.
class Space {
 public:
  explicit Space(Settings& settings);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] bool has_channels_first() const { return has_channels_first_; }

  // A setting with a positive number for each axis, or one for all.
  Shape sizes(Settings& settings, std::string_view key,
              const std::optional<Shape>& fallback = {}) const;
  // The only input, with its channels last.
  [[nodiscard]] Array input(const Tensors& inputs) const;
  [[nodiscard]] Tensors output(const Array& y) const;

 private:
  int rank_;
  bool has_channels_first_;
};

Padding padding_of(Settings& settings);

// Keras takes one number for all axes, but not a list of one.
inline Json one_or_all(const Shape& sizes) {
  return sizes.size() == 1 ? Json(sizes[0]) : Json(sizes);
}

}  // namespace tindra::nn
