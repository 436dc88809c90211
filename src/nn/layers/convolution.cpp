// Plain, transposed, depthwise and separable convolutions.
#include <algorithm>

#include "core/text.h"
#include "core/vectors.h"
#include "nn/layers/windows.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

class Convolving final : public Builtin {
 public:
  explicit Convolving(Settings& settings)
      : Builtin(settings),
        space_(settings),
        is_transposed_(settings.class_name().ends_with("Transpose")),
        is_separable_(settings.class_name().starts_with("Separable")),
        is_depthwise_(is_separable_ || settings.class_name().starts_with("Depthwise")),
        size_(space_.sizes(settings, "kernel_size")),
        sliding_{space_.sizes(settings, "strides", Shape{1}), padding_of(settings),
                 space_.sizes(settings, "dilation_rate", Shape{1})},
        activation_(activation_of(settings, "activation", "linear")),
        use_bias_(settings.flag("use_bias", true)),
        kernel_(weight_options(settings, is_depthwise_ ? "depthwise" : "kernel", "glorot_uniform")),
        bias_(weight_options(settings, "bias", "zeros")) {
    if (is_depthwise_) multiplier_ = settings.integer("depth_multiplier", 1, 1);
    if (!is_depthwise_ || is_separable_) filters_ = settings.integer("filters", {}, 1);
    if (is_separable_) pointwise_ = weight_options(settings, "pointwise", "glorot_uniform");
    if (is_depthwise_ || is_transposed_) {
      settings.only("groups", 1);
    } else {
      groups_ = settings.integer("groups", 1, 1);
    }
    if (filters_ % groups_ != 0) settings.expected("groups", "a number that divides the filters");
    if (sliding_.padding.rule == Padding::Rule::Causal && settings.class_name() != "Conv1D")
      settings.refuse("padding");
    if (is_transposed_ && !settings.take("output_padding").is_null()) {
      extra_ = settings.integers("output_padding");
      if (extra_.size() == 1) extra_.resize(space_.rank(), extra_[0]);
      if (std::ssize(extra_) != space_.rank() || std::ranges::min(extra_) < 0)
        settings.expected("output_padding", "a number from 0 for each spatial axis");
    }
  }

  void build(const Shapes& shapes) override {
    const Shape& shape = shapes[0];
    if (std::ssize(shape) != space_.rank() + 2)
      fail("received the shape ", shape_text(shape), ", expected ", space_.rank() + 2, " axes");
    channels_ = space_.has_channels_first() ? shape[1] : shape.back();
    if (channels_ % groups_ != 0)
      fail("received ", channels_, " channels, expected a multiple of ", groups_, " groups");
    const Shape last = is_depthwise_    ? Shape{channels_, multiplier_}
                       : is_transposed_ ? Shape{filters_, channels_}
                                        : Shape{channels_ / groups_, filters_};
    weights_ = {
        add_weight(is_separable_ ? "depthwise_kernel" : "kernel", joined(size_, last), kernel_)};
    if (is_separable_) {
      weights_.push_back(add_weight(
          "pointwise_kernel",
          joined(Shape(size_.size(), 1), Shape{channels_ * multiplier_, filters_}), pointwise_));
    }
    if (use_bias_)
      weights_.push_back(
          add_weight("bias", {filters_ > 0 ? filters_ : channels_ * multiplier_}, bias_));
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array x = computed(space_.input(inputs));
    if (x.shape().back() != channels_)
      fail("received ", x.shape().back(), " channels, expected ", channels_);
    const Array kernel = is_depthwise_ ? reshape(computed(weights_[0]), joined(size_, Shape{1, -1}))
                                       : computed(weights_[0]);
    Array y = is_transposed_ ? transposed(x, kernel) : conv(x, kernel, sliding_);
    if (is_separable_) y = conv(y, computed(weights_[1]));
    Tensors outputs = space_.output(use_bias_ ? y + computed(weights_.back()) : y);
    outputs[0].values = activation_(outputs[0].values);
    return outputs;
  }

 private:
  [[nodiscard]] Array transposed(const Array& x, const Array& kernel) const {
    const bool is_same = sliding_.padding.rule == Padding::Rule::Same;
    Sliding given{sliding_.strides, {}, sliding_.dilation};
    Shape space;
    for (int i = 0; i < space_.rank(); ++i) {
      const int64_t stride = sliding_.strides[i], span = (size_[i] - 1) * sliding_.dilation[i] + 1;
      // What the last place adds to the extent.
      const int64_t last = extra_.empty() ? (is_same ? stride : std::max(span, stride))
                                          : extra_[i] + (is_same ? span % 2 : span);
      const int64_t before = is_same ? std::max<int64_t>(span - last, 0) / 2 : 0;
      space.push_back((x.shape()[i + 1] - 1) * stride + last);
      given.padding.widths.emplace_back(before, span - last - before);
    }
    return conv_transpose(x, kernel, space, given);
  }

  Space space_;
  bool is_transposed_, is_separable_, is_depthwise_;
  Shape size_, extra_;
  Sliding sliding_;
  GateFunction activation_;
  bool use_bias_;
  WeightOptions kernel_, bias_, pointwise_;
  int64_t filters_ = 0, multiplier_ = 1, groups_ = 1, channels_ = 0;
  Variables weights_;
};

// With no `filters`, it is depthwise.
Layer convolution_layer(const char* class_name, std::optional<int64_t> filters, const Shape& size,
                        const std::string& activation, const ConvOptions& options) {
  const std::string kernel = filters ? "kernel" : "depthwise";
  Json config = Json::object({{"name", options.name},
                              {"kernel_size", one_or_all(size)},
                              {"strides", one_or_all(options.strides)},
                              {"padding", options.padding},
                              {"dilation_rate", one_or_all(options.dilation_rate)},
                              {"activation", activation},
                              {"use_bias", options.use_bias},
                              {kernel + "_initializer", to_json(options.kernel_initializer)},
                              {kernel + "_regularizer", to_json(options.kernel_regularizer)},
                              {"bias_initializer", to_json(options.bias_initializer)},
                              {"bias_regularizer", to_json(options.bias_regularizer)}});
  if (filters) config = config.with("filters", *filters);
  if (options.groups != 1) config = config.with("groups", options.groups);
  if (options.depth_multiplier != 1)
    config = config.with("depth_multiplier", options.depth_multiplier);
  return make_builtin(class_name, config);
}

}  // namespace

Space::Space(Settings& settings)
    : Space(settings, settings.class_name()[settings.class_name().find_first_of("123")] - '0') {}

Space::Space(Settings& settings, int rank) : rank_(rank) {
  const std::string format = settings.text("data_format", "channels_last");
  has_channels_first_ = format == "channels_first";
  if (!has_channels_first_ && format != "channels_last") settings.refuse("data_format");
}

Shape Space::sizes(Settings& settings, std::string_view key,
                   const std::optional<Shape>& fallback) const {
  Shape given = settings.integers(key, fallback);
  if (given.size() == 1) given.resize(rank_, given[0]);
  if (std::ssize(given) != rank_ || std::ranges::min(given) < 1 ||
      std::ranges::max(given) > 1 << 20)
    settings.expected(key, cat("a number from 1 to ", 1 << 20, ", or ", rank_, " of them"));
  return given;
}

PadWidths Space::widths(Settings& settings, std::string_view key) const {
  const Json& given = settings.take(key);
  const auto items = [&](const Json& value, int count) {
    const Json::List* list = items_of(value);
    if (list && std::ssize(*list) != count) settings.refuse(key);
    return list ? *list : Json::List(count, value);
  };
  const auto width = [&](const Json& value) {
    if (value.is_null()) fail(settings.class_name(), ": received null for a width of the ", key);
    return Settings(settings.class_name(), Json::object({{key, value}}))
        .integer(key, 1, 0, 1 << 20);
  };
  PadWidths widths(1);
  for (const Json& axis : rank_ == 1 ? Json::List{given} : items(given, rank_)) {
    const Json::List ends = items(axis, 2);
    widths.emplace_back(width(ends[0]), width(ends[1]));
  }
  widths.emplace_back();
  return widths;
}

Array Space::input(const Tensors& inputs) const {
  const Array& x = only_input(inputs).values;
  if (x.ndim() != rank_ + 2)
    fail("received ", x.ndim(), " axes, expected the batch's, the channels' and ", rank_, " more");
  return has_channels_first_ ? moveaxis(x, 1, -1) : x;
}

Tensors Space::output(const Array& y) const {
  return {{has_channels_first_ ? moveaxis(y, -1, 1) : y}};
}

Padding padding_of(Settings& settings) {
  const std::string name = settings.text("padding", "valid");
  if (name == "same") return {Padding::Rule::Same};
  if (name == "causal") return {Padding::Rule::Causal};
  if (name != "valid") settings.expected("padding", "'valid' or 'same'");
  return {};
}

LayerKinds convolution_kinds() {
  LayerKinds kinds;
  for (const char* name :
       {"Conv1D", "Conv2D", "Conv3D", "Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose",
        "DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D"})
    kinds.push_back({name, make_kind<Convolving>});
  return kinds;
}

#define TINDRA_CONVOLUTION(Name)                                                       \
  Layer Name(int64_t filters, const Shape& kernel_size, const std::string& activation, \
             const ConvOptions& options) {                                             \
    return convolution_layer(#Name, filters, kernel_size, activation, options);        \
  }
TINDRA_CONVOLUTION(Conv1D)
TINDRA_CONVOLUTION(Conv2D)
TINDRA_CONVOLUTION(Conv3D)
TINDRA_CONVOLUTION(Conv1DTranspose)
TINDRA_CONVOLUTION(Conv2DTranspose)
TINDRA_CONVOLUTION(Conv3DTranspose)
#undef TINDRA_CONVOLUTION

Layer DepthwiseConv1D(const Shape& kernel_size, const std::string& activation,
                      const ConvOptions& options) {
  return convolution_layer("DepthwiseConv1D", {}, kernel_size, activation, options);
}

Layer DepthwiseConv2D(const Shape& kernel_size, const std::string& activation,
                      const ConvOptions& options) {
  return convolution_layer("DepthwiseConv2D", {}, kernel_size, activation, options);
}

}  // namespace tindra::nn
