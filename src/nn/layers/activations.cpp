// Activations by name, and as layers.
#include <algorithm>
#include <array>

#include "core/shape.h"
#include "nn/layers/builtin.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

struct Named {
  std::string_view name;
  Array (*function)(const Array&);
};

// The defaults are Keras's.
constexpr std::array<Named, 21> kActivations = {{
    {"linear", [](const Array& x) { return x; }},
    {"relu", relu},
    {"relu6", relu6},
    {"leaky_relu", [](const Array& x) { return leaky_relu(x, 0.2); }},
    {"elu", [](const Array& x) { return elu(x); }},
    {"selu", selu},
    {"gelu", [](const Array& x) { return gelu(x); }},
    {"tanh", tanh},
    {"sigmoid", sigmoid},
    {"log_sigmoid", log_sigmoid},
    {"hard_sigmoid", hard_sigmoid},
    {"silu", silu},
    {"swish", silu},
    {"hard_silu", hard_silu},
    {"hard_swish", hard_silu},
    {"softplus", softplus},
    {"softsign", softsign},
    {"mish", [](const Array& x) { return x * tanh(softplus(x)); }},
    {"exponential", exp},
    {"softmax", [](const Array& x) { return softmax(x); }},
    {"log_softmax", [](const Array& x) { return log_softmax(x); }},
}};

Layer activation_layer(Settings& settings) {
  return unary(settings, Mask::Keep, activation_of(settings, "activation", "linear"));
}

Layer relu_layer(Settings& settings) {
  const std::optional<double> most = settings.optional_number("max_value", 0);
  const double slope = settings.number("negative_slope", 0, 0);
  const double threshold = settings.number("threshold", 0, 0);
  return unary(settings, Mask::Keep, [=](const Array& x) {
    Array above = threshold == 0 ? relu(x) : where(x > threshold, x, 0);
    if (most) above = where(above >= *most, *most, above);
    return slope == 0 ? above : above - slope * relu(threshold - x);
  });
}

Layer leaky_relu_layer(Settings& settings) {
  const double slope = settings.number("negative_slope", 0.3, 0);
  return unary(settings, Mask::Keep, [=](const Array& x) { return leaky_relu(x, slope); });
}

Layer elu_layer(Settings& settings) {
  const double alpha = settings.number("alpha", 1);
  return unary(settings, Mask::Keep, [=](const Array& x) { return elu(x, alpha); });
}

Layer softmax_layer(Settings& settings) {
  return stateless(settings, [axes = settings.integers("axis", Shape{-1})](const Tensors& inputs) {
    const auto& [x, mask] = only_input(inputs);
    if (!mask) return Tensors{{softmax(x, axes)}};
    return Tensors{{masked_softmax(x, aligned(*mask, x), axes), mask}};
  });
}

class LearntSlopes final : public Builtin {
 public:
  explicit LearntSlopes(Settings& settings)
      : Builtin(settings),
        shared_(settings.integers("shared_axes", Shape{})),
        options_(weight_options(settings, "alpha", "zeros")) {}

  void build(const Shapes& shapes) override {
    Shape shape = shapes[0];
    for (const int64_t axis : shared_) shape[inner_axis(axis, std::ssize(shape))] = 1;
    slopes_ = {add_weight("alpha", without_leading(shape), options_)};
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array x = computed(only_input(inputs).values);
    return {{relu(x) - computed(slopes_[0]) * relu(-x), inputs[0].mask}};
  }

 private:
  Shape shared_;
  WeightOptions options_;
  Variables slopes_;
};

}  // namespace

Array masked_softmax(const Array& x, const Array& kept, const Shape& axes) {
  constexpr double kRuledOut = -1e9;
  return astype(where(kept, softmax(where(kept, widened(x), kRuledOut), axes), 0),
                is_floating(x.dtype()) ? x.dtype() : default_float());
}

GateFunction activation_named(std::string_view name) {
  const auto found = std::ranges::find(kActivations, name, &Named::name);
  return found == kActivations.end() ? GateFunction() : found->function;
}

GateFunction activation_of(Settings& settings, std::string_view key, const std::string& fallback) {
  const Json& given = settings.take(key);
  if (given.is_null()) return activation_named(fallback);
  if (!is_from_keras(given)) settings.refuse(key);
  const std::string name = identifier_of(given);
  if (GateFunction function = activation_named(name)) return function;
  if (given.is_string() ||
      (name != "ReLU" && name != "LeakyReLU" && name != "ELU" && name != "Softmax"))
    settings.refuse(key);
  const Layer layer = make_builtin(name, without(given["config"], {"dtype", "trainable"}));
  state_of(layer).casts_inputs = false;
  return [layer](const Array& x) { return layer(x); };
}

LayerKinds activation_kinds() {
  return {{"Activation", activation_layer},   {"ReLU", relu_layer}, {"LeakyReLU", leaky_relu_layer},
          {"PReLU", make_kind<LearntSlopes>}, {"ELU", elu_layer},   {"Softmax", softmax_layer}};
}

Layer Activation(const std::string& activation, const LayerOptions& options) {
  return make_builtin("Activation", options.name, {{"activation", activation}});
}

Layer ReLU(const LayerOptions& options) { return make_builtin("ReLU", options.name, {}); }

Layer LeakyReLU(double negative_slope, const LayerOptions& options) {
  return make_builtin("LeakyReLU", options.name, {{"negative_slope", negative_slope}});
}

Layer PReLU(const std::vector<int64_t>& shared_axes, const LayerOptions& options) {
  return make_builtin("PReLU", options.name,
                      {{"shared_axes", shared_axes.empty() ? Json() : Json(shared_axes)}});
}

Layer ELU(double alpha, const LayerOptions& options) {
  return make_builtin("ELU", options.name, {{"alpha", alpha}});
}

Layer Softmax(int64_t axis, const LayerOptions& options) {
  return make_builtin("Softmax", options.name, {{"axis", axis}});
}

}  // namespace tindra::nn
