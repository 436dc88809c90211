// Layer and batch normalisation.
#include <algorithm>

#include "core/text.h"
#include "nn/layers/builtin.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"

namespace tindra::nn {
namespace {

class Normalizing : public Builtin {
 public:
  void build(const Shapes& shapes) override {
    const Shape& shape = shapes[0];
    axes_.clear();
    for (const int64_t axis : given_axes_) axes_.push_back(inner_axis(axis, std::ssize(shape)));
    std::ranges::sort(axes_);
    extents_.clear();
    for (const int64_t axis : axes_) extents_.push_back(shape[axis]);
    rank_ = static_cast<int>(shape.size());
    if (scales_) gamma_ = add_weight("gamma", extents_, gamma_options_);
    if (centres_) beta_ = add_weight("beta", extents_, beta_options_);
  }

 protected:
  explicit Normalizing(Settings& settings)
      : Builtin(settings),
        given_axes_(settings.integers("axis", Shape{-1})),
        epsilon_(settings.number("epsilon", 1e-3, 0)),
        scales_(settings.flag("scale", true)),
        centres_(settings.flag("center", true)),
        gamma_options_(weight_options(settings, "gamma", "ones")),
        beta_options_(weight_options(settings, "beta", "zeros")) {}

  [[nodiscard]] const Shape& axes() const { return axes_; }
  [[nodiscard]] const Shape& extents() const { return extents_; }

  [[nodiscard]] Array checked_input(const Tensors& inputs) const {
    const Array& x = only_input(inputs).values;
    bool fits = x.ndim() == rank_;
    for (std::size_t i = 0; fits && i < axes_.size(); ++i)
      fits = x.shape()[axes_[i]] == extents_[i];
    if (!fits) fail("received the shape ", x.shape(), ", expected ", extents_, " at axes ", axes_);
    return astype(x, dtype());
  }

  // A weight, laid along the axes of the input.
  [[nodiscard]] Array spread(const Variable& weight) const {
    Shape shape(rank_, 1);
    for (std::size_t i = 0; i < axes_.size(); ++i) shape[axes_[i]] = extents_[i];
    return reshape(weight.value(), shape);
  }

  [[nodiscard]] Array normalized(const Array& x, const Moments& seen) const {
    const auto laid = [&](const std::optional<Variable>& weight) {
      return weight ? std::optional(spread(*weight)) : std::nullopt;
    };
    return normalize(x, seen, epsilon_, laid(gamma_), laid(beta_));
  }

 private:
  Shape given_axes_, axes_, extents_;
  int rank_ = 0;
  double epsilon_;
  bool scales_, centres_;
  WeightOptions gamma_options_, beta_options_;
  std::optional<Variable> gamma_, beta_;
};

class ByRow final : public Normalizing {
 public:
  explicit ByRow(Settings& settings) : Normalizing(settings) {
    settings.only("rms_scaling", false);
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array x = checked_input(inputs);
    return {{normalized(x, moments(x, axes())), inputs[0].mask}};
  }
};

Moments masked_moments(const Array& x, const Array& mask, const Shape& axes) {
  const Array kept = broadcast_to(aligned(mask, x), x.shape());
  const auto average = [&](const Array& values) {
    return sum(where(kept, values, 0), axes, true) / maximum(sum(kept, axes, true), 1);
  };
  const Array centre = average(x);
  return {centre, average(square(x - centre))};
}

class ByBatch final : public Normalizing {
 public:
  explicit ByBatch(Settings& settings)
      : Normalizing(settings),
        momentum_(settings.number("momentum", 0.99, 0, 1)),
        options_{weight_options(settings, "moving_mean", "zeros"),
                 weight_options(settings, "moving_variance", "ones")} {
    for (WeightOptions& options : options_) options.trainable = false;
    settings.only("renorm", false);
    // One device has nothing to synchronise with.
    settings.ignore({"synchronized", "renorm_momentum"});
  }

  void build(const Shapes& shapes) override {
    Normalizing::build(shapes);
    moving_ = {add_weight("moving_mean", extents(), options_[0]),
               add_weight("moving_variance", extents(), options_[1])};
  }

  Tensors call(const Tensors& inputs, Pass& pass) override {
    const Array x = checked_input(inputs);
    const std::optional<Array>& mask = inputs[0].mask;
    if (!pass.training || !trainable() || x.size() == 0)
      return {{normalized(x, {spread(moving_[0]), spread(moving_[1])}), mask}};

    Shape others;
    for (int64_t axis = 0; axis < x.ndim(); ++axis) {
      if (!std::ranges::binary_search(axes(), axis)) others.push_back(axis);
    }
    const Moments seen = mask ? masked_moments(x, *mask, others) : moments(x, others);
    for (int i = 0; i < 2; ++i) {
      const Array latest = stop_gradient(reshape(i == 0 ? seen.mean : seen.variance, extents()));
      moving_[i].assign(moving_[i].value() * momentum_ + latest * (1 - momentum_));
    }
    return {{normalized(x, seen), mask}};
  }

 private:
  double momentum_;
  std::vector<WeightOptions> options_;
  Variables moving_;
};

Json config_of(const NormalizationOptions& options) {
  return Json::object({{"name", options.name},
                       {"axis", options.axis},
                       {"epsilon", options.epsilon},
                       {"center", options.center},
                       {"scale", options.scale},
                       {"beta_regularizer", to_json(options.beta_regularizer)},
                       {"gamma_regularizer", to_json(options.gamma_regularizer)}});
}

}  // namespace

LayerKinds normalization_kinds() {
  return {{"LayerNormalization", make_kind<ByRow>}, {"BatchNormalization", make_kind<ByBatch>}};
}

Layer LayerNormalization(const NormalizationOptions& options) {
  if (options.momentum != NormalizationOptions().momentum)
    fail("LayerNormalization: the option 'momentum' is for BatchNormalization");
  return make_builtin("LayerNormalization", config_of(options));
}

Layer BatchNormalization(const NormalizationOptions& options) {
  return make_builtin("BatchNormalization", config_of(options).with("momentum", options.momentum));
}

}  // namespace tindra::nn
