// A layer of a user's own, with a weight and a layer in it. keras_side.py has its twin.
#pragma once

#include "tindra/nn.h"
#include "tindra/ops.h"

namespace tindra::testing {

class Gate final : public nn::LayerBase {
 public:
  explicit Gate(double offset) : LayerBase("Gate"), offset_(offset) {}

  void build(const nn::Shapes& shapes) override {
    scale_ = {add_weight("scale", {shapes[0].back()}, {.initializer = "ones"})};
    inner_ = {add_layer("inner", nn::Dense(shapes[0].back(), "sigmoid"))};
  }

  nn::Tensors call(const nn::Tensors& inputs, nn::Pass& pass) override {
    const auto& [x, mask] = inputs[0];
    pass.losses.push_back(0.01 * mean(square(x)));
    return {{x * inner_[0](x) * scale_[0].value() + offset_, mask}};
  }

  [[nodiscard]] Json settings() const override { return Json::object({{"offset", offset_}}); }

  static void register_class() {
    nn::register_layer("Gate", [](const Json& settings) {
      return nn::make_layer<Gate>(settings["offset"].as_number());
    });
  }

 private:
  double offset_;
  Variables scale_;
  std::vector<nn::Layer> inner_;
};

}  // namespace tindra::testing
