// Inputs, Dense, Embedding, dropout and masking.
#include <algorithm>

#include "core/text.h"
#include "nn/exact.h"
#include "nn/layers/builtin.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"
#include "tindra/random.h"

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
    const Array y = matmul(astype(x.values, dtype()), weights_[0].value());
    return {{activation_(use_bias_ ? y + weights_[1].value() : y), x.mask}};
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
    return {
        {embedding(table_[0].value(), ids), mask_zero_ ? std::optional(ids != 0) : std::nullopt}};
  }

 private:
  Shape shape_;
  bool mask_zero_;
  WeightOptions options_;
  Variables table_;
};

class DropoutLayer final : public Builtin {
 public:
  explicit DropoutLayer(Settings& settings)
      : Builtin(settings),
        rate_(settings.number("rate", {}, 0, 1)),
        noise_shape_(settings.class_name() == "Dropout" ? settings.integers("noise_shape", Shape{})
                                                        : Shape{kAny, 1, kAny}),
        next_key_(add_random_keys(settings.optional_integer("seed"))) {}

  Tensors call(const Tensors& inputs, Pass& pass) override {
    const Tensor& x = only_input(inputs, static_cast<int>(noise_shape_.size()));
    if (!pass.training || rate_ == 0) return inputs;
    Shape shape = noise_shape_.empty() ? x.values.shape() : noise_shape_;
    const std::size_t skipped = x.values.shape().size() - shape.size();
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == kAny) shape[i] = x.values.shape()[skipped + i];
    }
    return {{random::dropout(next_key_(), astype(x.values, dtype()), rate_, shape), x.mask}};
  }

 private:
  double rate_;
  Shape noise_shape_;
  std::function<Array()> next_key_;
};

Layer masking(Settings& settings) {
  return stateless(settings, [value = settings.number("mask_value", 0)](const Tensors& inputs) {
    const Array& x = only_input(inputs, 2).values;
    const Array mask = any(x != value, -1);
    return Tensors{{where(aligned(mask, x), x, 0), mask}};
  });
}

Layer rescaling(Settings& settings) {
  const double scale = settings.number("scale", {}), offset = settings.number("offset", 0);
  return unary(settings, Mask::Keep, [=, dtype = default_float()](const Array& x) {
    return astype(x, dtype) * scale + offset;
  });
}

Layer identity(Settings& settings) {
  return stateless(settings, [](const Tensors& inputs) { return inputs; });
}

}  // namespace

LayerKinds core_kinds() {
  return {{"Dense", make_kind<DenseLayer>},
          {"Embedding", make_kind<EmbeddingLayer>},
          {"Dropout", make_kind<DropoutLayer>},
          {"SpatialDropout1D", make_kind<DropoutLayer>},
          {"Masking", masking},
          {"Rescaling", rescaling},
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
  batch.insert(batch.begin(), kAny);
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

Layer Dropout(double rate, const DropoutOptions& options) {
  const Json noise_shape = options.noise_shape ? open_extents(*options.noise_shape) : Json();
  return make_builtin("Dropout", options.name,
                      {{"rate", rate}, {"seed", options.seed}, {"noise_shape", noise_shape}});
}

Layer SpatialDropout1D(double rate, const LayerOptions& options) {
  return make_builtin("SpatialDropout1D", options.name, {{"rate", rate}});
}

Layer Masking(double mask_value, const LayerOptions& options) {
  return make_builtin("Masking", options.name, {{"mask_value", mask_value}});
}

Layer Rescaling(double scale, double offset, const LayerOptions& options) {
  return make_builtin("Rescaling", options.name, {{"scale", scale}, {"offset", offset}});
}

Layer Lambda(std::function<Array(const Array&)> function, const LayerOptions& options) {
  if (!function) fail("Lambda: received an empty function");
  Settings settings("Lambda", Json::object({{"name", options.name}}));
  return unary(settings, Mask::Keep, std::move(function));
}

}  // namespace tindra::nn
