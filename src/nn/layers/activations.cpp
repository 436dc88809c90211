// Activations by name, and as layers.
#include <array>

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
    constexpr double kRuledOut = -1e9;
    const auto& [x, mask] = only_input(inputs);
    if (!mask) return Tensors{{softmax(x, axes)}};
    const Array kept = aligned(*mask, x);
    return Tensors{{where(kept, softmax(where(kept, x, kRuledOut), axes), 0), mask}};
  });
}

}  // namespace

GateFunction activation_of(Settings& settings, std::string_view key, const std::string& fallback) {
  const Json& given = settings.take(key);
  const std::string name = given.is_null() ? fallback : identifier_of(given);
  for (const Named& activation : kActivations) {
    if (activation.name == name && (given.is_null() || is_from_keras(given)))
      return activation.function;
  }
  settings.refuse(key);
}

LayerKinds activation_kinds() {
  return {{"Activation", activation_layer},
          {"ReLU", relu_layer},
          {"LeakyReLU", leaky_relu_layer},
          {"ELU", elu_layer},
          {"Softmax", softmax_layer}};
}

Layer Activation(const std::string& activation, const LayerOptions& options) {
  return make_builtin("Activation", options.name, {{"activation", activation}});
}

Layer ReLU(const LayerOptions& options) { return make_builtin("ReLU", options.name, {}); }

Layer LeakyReLU(double negative_slope, const LayerOptions& options) {
  return make_builtin("LeakyReLU", options.name, {{"negative_slope", negative_slope}});
}

Layer ELU(double alpha, const LayerOptions& options) {
  return make_builtin("ELU", options.name, {{"alpha", alpha}});
}

Layer Softmax(int64_t axis, const LayerOptions& options) {
  return make_builtin("Softmax", options.name, {{"axis", axis}});
}

}  // namespace tindra::nn
