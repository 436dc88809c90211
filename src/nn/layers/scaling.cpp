// Rescaling, Normalization by fixed statistics, and scaling by a row's own size.
#include <algorithm>

#include "core/text.h"
#include "nn/config/constants.h"
#include "nn/layers/builtin.h"
#include "nn/training/sample_losses.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

Shape sorted_axes(const Shape& given, int64_t rank) {
  Shape axes;
  for (const int64_t axis : given) axes.push_back(inner_axis(axis, rank));
  std::ranges::sort(axes);
  return axes;
}

Shape extents_at(const Shape& shape, const Shape& axes) {
  Shape extents;
  for (const int64_t axis : axes) extents.push_back(shape[axis]);
  return extents;
}

// `values`, with its axes at the last of `axes` of `x`, and broadcast to it.
Array laid_along(const Array& values, const Shape& axes, const Array& x) {
  const Shape places = sorted_axes(axes, x.ndim());
  if (values.ndim() > std::ssize(places))
    fail("received values of shape ", values.shape(), " for the axes ", axes);
  Shape shape(x.ndim(), 1);
  for (int i = 1; i <= values.ndim(); ++i) shape[places.end()[-i]] = values.shape().end()[-i];
  const Array laid = reshape(values, shape);
  static_cast<void>(broadcast_to(laid, x.shape()));
  return laid;
}

class Affine final : public Builtin {
 public:
  explicit Affine(Settings& settings)
      : Builtin(settings),
        scale_(factor(settings, "scale", {})),
        offset_(factor(settings, "offset", 0)) {}

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Tensor& x = only_input(inputs);
    return {{computed(x.values) * operand(scale_) + operand(offset_), x.mask}};
  }

 private:
  static Json factor(Settings& settings, std::string_view key, std::optional<double> fallback) {
    const Json& given = settings.take(key);
    return items_of(given) || is_stored_array(given) ? given : settings.number(key, fallback);
  }

  [[nodiscard]] Operand operand(const Json& value) const {
    if (value.is_number()) return value.as_number();
    return computed(constant_of(value, dtype()));
  }

  Json scale_, offset_;
};

// Its statistics are among its settings, or else they were adapted, and are its weights.
class Standardizing final : public Builtin {
 public:
  explicit Standardizing(Settings& settings)
      : Builtin(settings),
        axes_(settings.integers("axis", Shape{})),
        inverts_(settings.flag("invert", false)),
        mean_(settings.take("mean")),
        variance_(settings.take("variance")) {
    if (mean_.is_null() != variance_.is_null())
      fail("Normalization: received one of the mean and the variance, expected both or neither");
  }

  void build(const Shapes& shapes) override {
    if (!mean_.is_null()) return;
    const Shape extents = extents_at(shapes[0], sorted_axes(axes_, std::ssize(shapes[0])));
    adapted_ = {add_weight("mean", extents, {.initializer = "zeros", .trainable = false}),
                add_weight("variance", extents, {.initializer = "ones", .trainable = false})};
    add_weight_of("count", zeros({}, DType::Int32), {.trainable = false});
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    constexpr double kLeastSpread = 1e-7;
    const Array x = computed(only_input(inputs).values);
    const auto statistic = [&](const Json& given, int index) {
      const Array values = given.is_null() ? adapted_[index].value() : constant_of(given, dtype());
      return laid_along(computed(values), axes_, x);
    };
    const Array centre = statistic(mean_, 0);
    const Array spread = maximum(sqrt(statistic(variance_, 1)), kLeastSpread);
    return {{inverts_ ? centre + x * spread : (x - centre) / spread, inputs[0].mask}};
  }

 private:
  Shape axes_;
  bool inverts_;
  Json mean_, variance_;
  Variables adapted_;
};

class ByRootMeanSquare final : public Builtin {
 public:
  explicit ByRootMeanSquare(Settings& settings)
      : Builtin(settings),
        axes_(settings.integers("axis", Shape{-1})),
        epsilon_(settings.number("epsilon", 1e-6, 0)) {}

  void build(const Shapes& shapes) override {
    const Shape axes = sorted_axes(axes_, std::ssize(shapes[0]));
    scale_ = {add_weight("scale", extents_at(shapes[0], axes), {"ones"})};
  }

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override {
    const Array x = widened(computed(only_input(inputs).values));
    const Array power = mean(square(x), axes_, true);
    const Array scale = laid_along(widened(computed(scale_[0])), axes_, x);
    return {{computed(normalize(x, {zeros_like(power), power}, epsilon_, scale))}};
  }

 private:
  Shape axes_;
  double epsilon_;
  Variables scale_;
};

Layer unit_normalization(Settings& settings) {
  return unary(settings, Mask::Keep, [axes = settings.integers("axis", Shape{-1})](const Array& x) {
    constexpr double kLeastLength = 1e-12;
    const Array unit = unit_vectors(widened(x), axes, kLeastLength);
    return is_floating(x.dtype()) ? astype(unit, x.dtype()) : unit;
  });
}

}  // namespace

LayerKinds scaling_kinds() {
  return {{"Rescaling", make_kind<Affine>},
          {"Normalization", make_kind<Standardizing>},
          {"RMSNormalization", make_kind<ByRootMeanSquare>},
          {"UnitNormalization", unit_normalization}};
}

Layer Rescaling(double scale, double offset, const LayerOptions& options) {
  return make_builtin("Rescaling", options.name, {{"scale", scale}, {"offset", offset}});
}

Layer Rescaling(const std::vector<double>& scale, const std::vector<double>& offset,
                const LayerOptions& options) {
  return make_builtin("Rescaling", options.name, {{"scale", scale}, {"offset", offset}});
}

Layer Normalization(const std::vector<double>& mean, const std::vector<double>& variance,
                    const LayerOptions& options) {
  return make_builtin("Normalization", options.name,
                      {{"axis", -1}, {"mean", mean}, {"variance", variance}});
}

Layer RMSNormalization(double epsilon, const LayerOptions& options) {
  return make_builtin("RMSNormalization", options.name, {{"epsilon", epsilon}});
}

Layer UnitNormalization(int64_t axis, const LayerOptions& options) {
  return make_builtin("UnitNormalization", options.name, {{"axis", axis}});
}

}  // namespace tindra::nn
