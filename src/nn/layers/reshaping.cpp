// Layers that rearrange a row.
#include "core/shape.h"
#include "core/text.h"
#include "nn/layers/builtin.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

int64_t rows_of(const Array& x) {
  if (x.ndim() == 0) fail("received a scalar, expected a batch");
  return x.shape()[0];
}

Layer flatten(Settings& settings) {
  const bool moves = settings.take("data_format") == Json("channels_first");
  if (!moves) settings.only("data_format", "channels_last");
  return unary(settings, Mask::Drop, [moves](const Array& x) {
    const int64_t rows = rows_of(x);
    return reshape(moves && x.ndim() > 2 ? moveaxis(x, 1, -1) : x,
                   {rows, element_count(x.shape(), 1)});
  });
}

Layer reshape_layer(Settings& settings) {
  return unary(settings, Mask::Drop, [shape = settings.integers("target_shape")](const Array& x) {
    const int64_t rows = rows_of(x);
    // One row first, so that an error shows the shapes that the user wrote.
    const Array row = reshape(zeros(without_leading(x.shape())), shape);
    return reshape(x, with_leading(rows, row.shape()));
  });
}

Layer permute(Settings& settings) {
  const Shape axes = with_leading(0, settings.integers("dims"));
  return unary(settings, Mask::Drop, [=](const Array& x) { return permute_dims(x, axes); });
}

Layer repeat_vector(Settings& settings) {
  return unary(settings, Mask::Drop, [n = settings.integer("n", {}, 1)](const Array& x) {
    if (x.ndim() != 2) fail("received ", x.ndim(), " axes, expected (batch, features)");
    return broadcast_to(expand_dims(x, 1), {x.shape()[0], n, x.shape()[1]});
  });
}

}  // namespace

LayerKinds reshaping_kinds() {
  return {{"Flatten", flatten},
          {"Reshape", reshape_layer},
          {"Permute", permute},
          {"RepeatVector", repeat_vector}};
}

Layer Flatten(const LayerOptions& options) { return make_builtin("Flatten", options.name, {}); }

Layer Reshape(const Shape& target_shape, const LayerOptions& options) {
  return make_builtin("Reshape", options.name, {{"target_shape", target_shape}});
}

Layer Permute(const std::vector<int64_t>& dims, const LayerOptions& options) {
  return make_builtin("Permute", options.name, {{"dims", dims}});
}

Layer RepeatVector(int64_t n, const LayerOptions& options) {
  return make_builtin("RepeatVector", options.name, {{"n", n}});
}

}  // namespace tindra::nn
