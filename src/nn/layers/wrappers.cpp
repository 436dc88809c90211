// Bidirectional and TimeDistributed.
#include <algorithm>

#include "core/shape.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/config/config.h"
#include "nn/layers/recurrent.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"

namespace tindra::nn {
namespace {

bool is_set(const Layer& layer, std::string_view key) {
  return Settings(layer.class_name(), Access::base(layer).settings()).flag(key, false);
}

void require_cell(const Layer& layer) {
  if (!is_recurrent(layer)) {
    fail<UnsupportedError>("Bidirectional: received ", layer.class_name(),
                           ", expected LSTM, GRU, SimpleRNN or RNN");
  }
}

class BothWays final : public Builtin {
 public:
  BothWays(Settings& settings, const Layer& forward, const Layer& backward)
      : Builtin(settings),
        mode_(settings.text("merge_mode", "")),
        forward_(add_layer("forward_layer", forward)),
        backward_(add_layer("backward_layer", backward)),
        gives_sequence_(is_set(forward, "return_sequences")) {
    if (!mode_.empty() && mode_ != "concat" && mode_ != "sum" && mode_ != "mul" && mode_ != "ave")
      settings.expected("merge_mode", "concat, sum, mul, ave or none");
    if (is_set(forward, "go_backwards") == is_set(backward, "go_backwards"))
      fail("Bidirectional: its two layers must go in opposite directions");
    for (const char* key : {"return_sequences", "return_state"}) {
      if (is_set(forward, key) != is_set(backward, key))
        fail("Bidirectional: its two layers differ in ", key);
    }
  }

  void build(const Shapes& shapes) override {
    forward_.build({shapes[0]});
    backward_.build({shapes[0]});
  }

  Tensors call(const Tensors& inputs, Pass& pass) override {
    const std::size_t half = (inputs.size() - 1) / 2;
    const Tensors ahead = forward_(part(inputs, 0, 1 + half), pass);
    const Tensors back = backward_(joined(Tensors{inputs[0]}, part(inputs, 1 + half)), pass);
    const Array a = ahead[0].values, b = gives_sequence_ ? flip(back[0].values, 1) : back[0].values;
    const auto mask = gives_sequence_ ? inputs[0].mask : std::nullopt;
    Tensors outputs = {{a, mask}, {b, mask}};
    if (!mode_.empty()) outputs = {{merged(a, b), mask}};
    return joined(outputs, part(ahead, 1), part(back, 1));
  }

  [[nodiscard]] Json settings() const override {
    return Builtin::settings()
        .with("layer", describe_layer(forward_))
        .with("backward_layer", describe_layer(backward_));
  }

 private:
  [[nodiscard]] Array merged(const Array& a, const Array& b) const {
    if (mode_ == "concat") return concat({a, b}, -1);
    if (mode_ == "mul") return a * b;
    return mode_ == "sum" ? a + b : (a + b) / 2;
  }

  std::string mode_;
  Layer forward_, backward_;
  bool gives_sequence_;
};

class EachStep final : public Builtin {
 public:
  EachStep(Settings& settings, const Layer& layer)
      : Builtin(settings), layer_(add_layer("layer", layer)) {}

  void build(const Shapes& shapes) override {
    if (shapes[0].size() < 3)
      fail("received the shape ", shape_text(shapes[0]), ", expected (batch, steps, ...)");
    layer_.build({with_leading(kAny, part(shapes[0], 2))});
  }

  Tensors call(const Tensors& inputs, Pass& pass) override {
    const Tensor& x = only_input(inputs, 3);
    Arrays given = {x.values};
    if (x.mask && x.mask->ndim() >= 2 && x.mask->ndim() == x.values.ndim() - 1)
      given.push_back(*x.mask);
    const Array y = pass.training && has_state() ? in_turn(given, pass) : at_once(given, pass);
    return {{y, x.mask && x.mask->ndim() < y.ndim() ? x.mask : std::nullopt}};
  }

  [[nodiscard]] Json settings() const override {
    return Builtin::settings().with("layer", describe_layer(layer_));
  }

 private:
  [[nodiscard]] bool has_state() const {
    return std::ranges::any_of(all_layers(layer_), [](const Layer& layer) {
      return layer.trainable() && layer.weights().size() != layer.trainable_weights().size() &&
             !state_of(layer).weights.empty();
    });
  }

  // `step` is the values, and then perhaps the mask.
  Array on_step(const Arrays& step, Pass& pass) const {
    const Tensors results =
        layer_({{step[0], step.size() > 1 ? std::optional(step[1]) : std::nullopt}}, pass);
    if (results.size() != 1) fail("its layer gives ", results.size(), " results, expected one");
    return results[0].values;
  }

  Array at_once(const Arrays& given, Pass& pass) const {
    const Shape leading = part(given[0].shape(), 0, 2);
    Arrays rows;
    for (const Array& x : given)
      rows.push_back(reshape(x, with_leading(element_count(leading), part(x.shape(), 2))));
    Pass inner{.training = pass.training};
    const Array y = on_step(rows, inner);
    for (const Array& loss : inner.losses) pass.losses.push_back(loss * leading[1]);
    if (y.ndim() == 0) fail("its layer gives a scalar, expected a row for each row");
    return reshape(y, joined(leading, without_leading(y.shape())));
  }

  // Statistics of a batch, such as BatchNormalization's, are those of each step, as in Keras.
  Array in_turn(const Arrays& given, Pass& pass) const {
    Arrays by_step;
    for (const Array& x : given) by_step.push_back(moveaxis(x, 1, 0));
    const auto turn = [&](const Arrays& /*carry*/, const Arrays& step) {
      Pass inner{.training = true};
      const Array y = on_step(step, inner);
      return Scanned{{}, joined(Arrays{y}, inner.losses)};
    };
    const Arrays outputs = scan(turn, {}, by_step, {.fuse = false}).outputs;
    for (const Array& losses : part(outputs, 1)) pass.losses.push_back(sum(losses));
    return moveaxis(outputs[0], 0, 1);
  }

  Layer layer_;
};

}  // namespace

bool takes_states(const Layer& layer) {
  return is_recurrent(layer) || dynamic_cast<const BothWays*>(&Access::base(layer)) != nullptr;
}

Layer make_bidirectional(const Layer& forward, const Layer& backward, const std::string& merge_mode,
                         const std::string& name) {
  require_cell(forward);
  require_cell(backward);
  const Json mode = merge_mode.empty() ? Json() : Json(merge_mode);
  Settings settings("Bidirectional", Json::object({{"name", name}, {"merge_mode", mode}}));
  return make_layer<BothWays>(settings, forward, backward);
}

Layer Bidirectional(const Layer& layer, const std::string& merge_mode,
                    const LayerOptions& options) {
  require_cell(layer);
  const DefaultFloatScope scope(state_of(layer).dtype);
  const auto copy = [&](const char* prefix, bool go_backwards) {
    Layer made = make_builtin(layer.class_name(),
                              Access::base(layer)
                                  .settings()
                                  .with("name", prefix + layer.name())
                                  .with("go_backwards", go_backwards)
                                  .with("zero_output_for_mask", is_set(layer, "return_sequences")));
    state_of(made).mixed = state_of(layer).mixed;
    made.set_trainable(layer.trainable());
    return made;
  };
  const Layer forward = copy("forward_", is_set(layer, "go_backwards"));
  return make_bidirectional(forward, copy("backward_", true), merge_mode, options.name);
}

Layer TimeDistributed(const Layer& layer, const LayerOptions& options) {
  Settings settings("TimeDistributed", Json::object({{"name", options.name}}));
  return make_layer<EachStep>(settings, layer);
}

}  // namespace tindra::nn
