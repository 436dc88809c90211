// The convolution primitive.
//
// With three spatial axes, an input x of (batch, space..., channels) and a filter w of
// (filters, taps..., channels / groups) give an output y of (batch, places..., filters):
//     y[b, p, f] = sum over t and c of x[b, p * stride + t * dilation - padding, c'] w[f, t, c]
// where c' is channel c of f's group, and x is zero outside its extents. That sum against a
// cotangent of y is linear in each of the three, so one primitive gives any of them from the other
// two, and is its own derivative.
#pragma once

#include <array>

#include "ir/node.h"

namespace tindra::ir {

constexpr int kSpatialAxes = 3;

// The array that a node gives. Its operands are the other two, in this order.
enum class Convolved : std::uint8_t { Output, Input, Filter };

struct ConvolutionAxis {
  int64_t space = 1, places = 1, taps = 1;
  int64_t stride = 1, dilation = 1;
  int64_t padding = 0;  // Before the input. It may be negative.

  [[nodiscard]] int64_t span() const { return (taps - 1) * dilation + 1; }
  // What the last place reads beyond the input. It is negative if the input's end is not read.
  [[nodiscard]] int64_t padding_after() const {
    return (places - 1) * stride + span() - padding - space;
  }
};

struct Convolution {
  Convolved gives = Convolved::Output;
  DType dtype = DType::Float32;
  int64_t batch = 1, channels = 1, filters = 1, groups = 1;
  std::array<ConvolutionAxis, kSpatialAxes> axes;

  // One extent of each axis, such as &ConvolutionAxis::taps.
  [[nodiscard]] Shape extents(int64_t ConvolutionAxis::*which) const;
  [[nodiscard]] int64_t taps() const { return element_count(extents(&ConvolutionAxis::taps)); }
  // As a matrix product for each group, the input's patches are `rows` by `depth`.
  [[nodiscard]] int64_t rows() const {
    return batch * element_count(extents(&ConvolutionAxis::places));
  }
  [[nodiscard]] int64_t depth() const { return taps() * (channels / groups); }
  [[nodiscard]] double multiply_adds() const;
  [[nodiscard]] Type type_of(Convolved which) const;
  [[nodiscard]] Convolution giving(Convolved which) const;
  // The types of the operands and of the result tell the rest.
  void describe(Fields& fields) const;
};

Convolution convolution_of(const Node& node);
Value convolution(const Convolution& form, const Value& first, const Value& second);

// Throws unless a Convolution node is well formed.
void verify_convolution(const Node& node);

}  // namespace tindra::ir
