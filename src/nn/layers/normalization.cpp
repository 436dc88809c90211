// Layer, group and batch normalisation.
#include <algorithm>

#include "core/shape.h"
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
    return computed(normalize(x, seen, epsilon_, laid(gamma_), laid(beta_)));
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
    Access::state(*this).casts_inputs = false;
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array x = checked_input(inputs);
    return {{normalized(x, moments(x, axes())), inputs[0].mask}};
  }
};

class ByGroup final : public Normalizing {
 public:
  explicit ByGroup(Settings& settings)
      : Normalizing(settings), groups_(settings.integer("groups", 32, -1)) {
    if (groups_ == 0) settings.expected("groups", "a positive number, or -1");
    if (settings.integer("axis", -1, -32, 32) < -1) settings.refuse("axis");
    Access::state(*this).casts_inputs = false;
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array x = checked_input(inputs);
    const int64_t axis = axes()[0], channels = extents()[0];
    const int64_t groups = groups_ == -1 ? channels : groups_;
    if (channels % groups != 0)
      fail("received ", channels, " channels, expected a multiple of ", groups, " groups");
    const Shape& shape = x.shape();
    const Shape grouped = {shape[0], element_count(shape, 1, axis), groups, channels / groups,
                           element_count(shape, axis + 1)};
    const Moments seen = moments(reshape(x, grouped), {1, 3, 4});
    Shape of_channels(shape.size(), 1);
    of_channels[0] = shape[0];
    of_channels[axis] = channels;
    const auto by_channel = [&](const Array& moment) {
      return reshape(repeat(moment, {channels / groups}, 3), of_channels);
    };
    return {{normalized(x, {by_channel(seen.mean), by_channel(seen.variance)}), inputs[0].mask}};
  }

 private:
  int64_t groups_;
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

Layer with_no_momentum(const char* class_name, const NormalizationOptions& options,
                       const Json& config) {
  if (options.momentum != NormalizationOptions().momentum)
    fail(class_name, ": the option 'momentum' is for BatchNormalization");
  return make_builtin(class_name, config);
}

}  // namespace

LayerKinds normalization_kinds() {
  return {{"LayerNormalization", make_kind<ByRow>},
          {"GroupNormalization", make_kind<ByGroup>},
          {"BatchNormalization", make_kind<ByBatch>}};
}

Layer LayerNormalization(const NormalizationOptions& options) {
  return with_no_momentum("LayerNormalization", options, config_of(options));
}

Layer GroupNormalization(int64_t groups, const NormalizationOptions& options) {
  return with_no_momentum("GroupNormalization", options, config_of(options).with("groups", groups));
}

Layer BatchNormalization(const NormalizationOptions& options) {
  return make_builtin("BatchNormalization", config_of(options).with("momentum", options.momentum));
}

}  // namespace tindra::nn
