// Inputs, Dense, Embedding and masking.
#include <algorithm>

#include "core/text.h"
#include "nn/exact.h"
#include "nn/layers/builtin.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

class DenseLayer final : public Builtin {
 public:
  explicit DenseLayer(Settings& settings)
      : Builtin(settings),
        units_(settings.integer("units", {}, 1)),
        activation_(activation_of(settings, "activation", "linear")),
        use_bias_(settings.flag("use_bias", true)),
        kernel_(weight_options(settings, "kernel", "glorot_uniform")),
        bias_(weight_options(settings, "bias", "zeros")) {}

  void build(const Shapes& shapes) override {
    if (shapes[0].size() < 2)
      fail("received the shape ", shape_text(shapes[0]), ", expected (batch, ..., features)");
    weights_ = {add_weight("kernel", {shapes[0].back(), units_}, kernel_)};
    if (use_bias_) weights_.push_back(add_weight("bias", {units_}, bias_));
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Tensor& x = only_input(inputs, 2);
    if (x.values.shape().back() != weights_[0].shape()[0])
      fail("received ", x.values.shape().back(), " features, expected ", weights_[0].shape()[0]);
    const Array y = matmul(computed(x.values), computed(weights_[0]));
    return {{activation_(use_bias_ ? y + computed(weights_[1]) : y), x.mask}};
  }

 private:
  int64_t units_;
  GateFunction activation_;
  bool use_bias_;
  WeightOptions kernel_, bias_;
  Variables weights_;
};

class EmbeddingLayer final : public Builtin {
 public:
  explicit EmbeddingLayer(Settings& settings)
      : Builtin(settings),
        shape_{settings.integer("input_dim", {}, 1), settings.integer("output_dim", {}, 1)},
        mask_zero_(settings.flag("mask_zero", false)),
        options_(weight_options(settings, "embeddings", "random_uniform")) {
    Access::state(*this).casts_inputs = false;
  }

  void build(const Shapes& /*shapes*/) override {
    table_ = {add_weight("embeddings", shape_, options_)};
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    Array ids = only_input(inputs).values;
    if (!is_integer(ids.dtype())) ids = exact_integers(ids, DType::Int32, "Embedding: ids");
    return {{computed(embedding(table_[0].value(), ids)),
             mask_zero_ ? std::optional(ids != 0) : std::nullopt}};
  }

 private:
  Shape shape_;
  bool mask_zero_;
  WeightOptions options_;
  Variables table_;
};

Layer masking(Settings& settings) {
  return stateless(settings, [value = settings.number("mask_value", 0)](const Tensors& inputs) {
    const Array& x = only_input(inputs, 2).values;
    const Array mask = any(x != value, -1);
    return Tensors{{where(aligned(mask, x), x, 0), mask}};
  });
}

Layer identity(Settings& settings) {
  return stateless(settings, [](const Tensors& inputs) { return inputs; });
}

Layer activity_regularization(Settings& settings) {
  Layer layer = identity(settings);
  state_of(layer).activity = {settings.number("l1", 0, 0), settings.number("l2", 0, 0)};
  return layer;
}

}  // namespace

LayerKinds core_kinds() {
  return {{"Dense", make_kind<DenseLayer>},
          {"Embedding", make_kind<EmbeddingLayer>},
          {"Masking", masking},
          {"ActivityRegularization", activity_regularization},
          {"Identity", identity}};
}

Symbol make_input(const Json& config) {
  Settings settings("InputLayer", config);
  Shape shape = settings.integers("batch_shape");
  if (shape.empty() || std::ranges::any_of(shape, [](int64_t n) { return n < 1 && n != kAny; }))
    settings.expected("batch_shape", "positive extents, or ones that are left open");
  shape[0] = kAny;
  const std::string dtype = settings.text("dtype", "float32");
  if (dtype.ends_with("float16") || dtype == "string") settings.refuse("dtype");
  for (const char* key : {"sparse", "ragged", "optional"}) settings.only(key, false);
  Application application{.layer = identity(settings), .results = {{shape, parse_dtype(dtype)}}};
  settings.finish();
  return Access::symbol(std::make_shared<const Application>(std::move(application)), 0);
}

Symbol Input(const Shape& shape, const InputOptions& options) {
  Shape batch = shape;
  batch.insert(batch.begin(), options.batch_size.value_or(kAny));
  return make_input(Json::object({{"batch_shape", open_extents(batch)},
                                  {"dtype", std::string(dtype_name(options.dtype))},
                                  {"name", options.name}}));
}

Layer Dense(int64_t units, const std::string& activation, const DenseOptions& options) {
  return make_builtin("Dense", options.name,
                      {{"units", units},
                       {"activation", activation},
                       {"use_bias", options.use_bias},
                       {"kernel_initializer", to_json(options.kernel_initializer)},
                       {"bias_initializer", to_json(options.bias_initializer)},
                       {"kernel_regularizer", to_json(options.kernel_regularizer)},
                       {"bias_regularizer", to_json(options.bias_regularizer)},
                       {"activity_regularizer", to_json(options.activity_regularizer)}});
}

Layer Embedding(int64_t input_dim, int64_t output_dim, const EmbeddingOptions& options) {
  return make_builtin("Embedding", options.name,
                      {{"input_dim", input_dim},
                       {"output_dim", output_dim},
                       {"mask_zero", options.mask_zero},
                       {"embeddings_initializer", to_json(options.embeddings_initializer)},
                       {"embeddings_regularizer", to_json(options.embeddings_regularizer)}});
}

Layer Masking(double mask_value, const LayerOptions& options) {
  return make_builtin("Masking", options.name, {{"mask_value", mask_value}});
}

Layer Lambda(std::function<Array(const Array&)> function, const LayerOptions& options) {
  if (!function) fail("Lambda: received an empty function");
  Settings settings("Lambda", Json::object({{"name", options.name}}));
  return unary(settings, Mask::Keep, std::move(function));
}

}  // namespace tindra::nn
