// The docstrings of the compiled module's public functions. They stand apart from the bindings so
// that functions can share the description of an argument.
#pragma once

#include <string_view>
#include <vector>

namespace tindra::python::docstrings {

using Text = std::string_view;

struct Entry {
  Text name;  // In `_core`.
  Text summary;
  std::vector<Text> arguments;  // Each is "name: meaning", in the order of the signature.
};
using Table = std::vector<Entry>;

Table elementwise();
Table arrays();
Table reductions();
Table indexing();
Table linalg();
Table learning();
Table signals();

constexpr Text kX = "x: An array, or anything that `asarray` takes.";
constexpr Text kX1 = "x1: An array or a number.";
constexpr Text kX2 = "x2: An array or a number, which broadcasts with `x1`.";
constexpr Text kAxes = "axis: An axis, or a tuple of axes. By default, all of them.";
constexpr Text kAxis = "axis: The axis to work along.";
constexpr Text kAxisOrFlat =
    "axis: The axis to work along. By default the array is flattened first.";
constexpr Text kKeepdims =
    "keepdims: Whether the reduced axes stay in the result, with an extent of 1.";
constexpr Text kShape = "shape: The shape of the result.";
constexpr Text kFloatType = "dtype: The type of the result. By default, the default float.";
constexpr Text kSameType = "dtype: The type of the result. By default, that of `x`.";
constexpr Text kTotalType =
    "dtype: The type to compute in. By default it is that of `x`, but integers get 64 bits so that "
    "they do not wrap, and bools get int32 if that can hold their count.";
constexpr Text kDevice = "device: The device to keep the result on. By default, the current one.";
constexpr Text kMatrices = "x: Matrices in the last two axes. Any other axes are a batch.";
constexpr Text kSquare = "x: Square matrices in the last two axes. Any other axes are a batch.";
constexpr Text kDiagonal =
    "k: Which diagonal: 0 is the main one, and positive numbers are above it.";

}  // namespace tindra::python::docstrings
