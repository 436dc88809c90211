// Pooling, over windows and over all of space, and padding with zeros.
#include <numeric>

#include "core/text.h"
#include "nn/layers/windows.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

Layer window_pooling(Settings& settings) {
  const Space space(settings);
  const Shape size = space.sizes(settings, "pool_size", Shape{2});
  const Sliding sliding{space.sizes(settings, "strides", size), padding_of(settings)};
  if (sliding.padding.rule == Padding::Rule::Causal) settings.refuse("padding");
  const auto pool = settings.class_name().starts_with("Max") ? max_pool : average_pool;
  return stateless(settings, [=](const Tensors& inputs) {
    return space.output(pool(space.input(inputs), size, sliding));
  });
}

Layer global_pooling(Settings& settings) {
  const Space space(settings);
  const bool keepdims = settings.flag("keepdims", false);
  const bool is_mean = settings.class_name().starts_with("GlobalAverage");
  return stateless(settings, [=](const Tensors& inputs) -> Tensors {
    const Array x = space.input(inputs);
    const std::optional<Array>& mask = inputs[0].mask;
    Shape axes(space.rank());
    std::iota(axes.begin(), axes.end(), 1);
    if (!is_mean) return space.output(max(x, axes, keepdims));
    if (!mask || space.rank() > 1) return space.output(mean(x, axes, keepdims));
    const Array kept = aligned(*mask, x);
    // A row of nothing but padding gives zeros.
    return space.output(sum(where(kept, x, 0), 1, keepdims) / maximum(sum(kept, 1, keepdims), 1));
  });
}

Layer zero_padding(Settings& settings) {
  const Space space(settings);
  const PadWidths widths = space.widths(settings, "padding");
  return stateless(settings, [=](const Tensors& inputs) {
    return space.output(pad(space.input(inputs), widths));
  });
}

Layer pooling_layer(const char* class_name, const Shape& size, const PoolingLayerOptions& options) {
  return make_builtin(class_name, options.name,
                      {{"pool_size", one_or_all(size)},
                       {"strides", one_or_all(options.strides.empty() ? size : options.strides)},
                       {"padding", options.padding}});
}

}  // namespace

LayerKinds pooling_kinds() {
  LayerKinds kinds;
#define TINDRA_KINDS(Name, make) \
  kinds.insert(kinds.end(), {{#Name "1D", make}, {#Name "2D", make}, {#Name "3D", make}})
  TINDRA_KINDS(MaxPooling, window_pooling);
  TINDRA_KINDS(AveragePooling, window_pooling);
  TINDRA_KINDS(GlobalMaxPooling, global_pooling);
  TINDRA_KINDS(GlobalAveragePooling, global_pooling);
  TINDRA_KINDS(ZeroPadding, zero_padding);
#undef TINDRA_KINDS
  return kinds;
}

#define TINDRA_POOLING(rank)                                                                    \
  Layer MaxPooling##rank(const Shape& pool_size, const PoolingLayerOptions& options) {          \
    return pooling_layer("MaxPooling" #rank, pool_size, options);                               \
  }                                                                                             \
  Layer AveragePooling##rank(const Shape& pool_size, const PoolingLayerOptions& options) {      \
    return pooling_layer("AveragePooling" #rank, pool_size, options);                           \
  }                                                                                             \
  Layer GlobalMaxPooling##rank(const LayerOptions& options) {                                   \
    return make_builtin("GlobalMaxPooling" #rank, options.name, {});                            \
  }                                                                                             \
  Layer GlobalAveragePooling##rank(const LayerOptions& options) {                               \
    return make_builtin("GlobalAveragePooling" #rank, options.name, {});                        \
  }                                                                                             \
  Layer ZeroPadding##rank(const Shape& padding, const LayerOptions& options) {                  \
    return make_builtin("ZeroPadding" #rank, options.name, {{"padding", one_or_all(padding)}}); \
  }
TINDRA_POOLING(1D)
TINDRA_POOLING(2D)
TINDRA_POOLING(3D)
#undef TINDRA_POOLING

}  // namespace tindra::nn
