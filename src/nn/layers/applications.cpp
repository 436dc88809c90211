// The layers that ConvNeXt and InceptionResNetV2 of keras.applications define for themselves.
#include "core/text.h"
#include "nn/layers/builtin.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

class ChannelScale final : public Builtin {
 public:
  explicit ChannelScale(Settings& settings)
      : Builtin(settings),
        first_(settings.number("init_values", {})),
        channels_(settings.integer("projection_dim", {}, 1)) {}

  void build(const Shapes& /*shapes*/) override {
    const Initializer constant("constant", Json::object({{"value", first_}}));
    gamma_ = {add_weight("gamma", {channels_}, {constant})};
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    return {{only_input(inputs).values * computed(gamma_[0])}};
  }

 private:
  double first_;
  int64_t channels_;
  Variables gamma_;
};

class RowDropout final : public Builtin {
 public:
  explicit RowDropout(Settings& settings)
      : Builtin(settings),
        rate_(settings.number("drop_path_rate", {}, 0, 1)),
        next_key_(add_random_keys()) {}

  Tensors call(const Tensors& inputs, Pass& pass) override {
    const Array& x = only_input(inputs, 1).values;
    if (!pass.training) return {{x}};
    Shape rows(x.ndim(), 1);
    rows[0] = x.shape()[0];
    return {{random::dropout(next_key_(), x, rate_, rows)}};
  }

 private:
  double rate_;
  std::function<Array()> next_key_;
};

Layer scaled_residual(Settings& settings) {
  return stateless(settings, [scale = settings.number("scale", {})](const Tensors& inputs) {
    if (inputs.size() != 2) fail("received ", inputs.size(), " inputs, expected two");
    return Tensors{{inputs[0].values + inputs[1].values * scale}};
  });
}

Layer defined_in(const char* application, const Layer& layer) {
  state_of(layer).module = cat("keras.src.applications.", application);
  state_of(layer).registered_name = layer.class_name();
  return layer;
}

}  // namespace

LayerKinds application_kinds() {
  return {{"LayerScale",
           [](Settings& s) { return defined_in("convnext", make_kind<ChannelScale>(s)); }},
          {"StochasticDepth",
           [](Settings& s) { return defined_in("convnext", make_kind<RowDropout>(s)); }},
          {"CustomScaleLayer",
           [](Settings& s) { return defined_in("inception_resnet_v2", scaled_residual(s)); }}};
}

}  // namespace tindra::nn
