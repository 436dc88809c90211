// Dropout and noise, which act only in training.
#include <cmath>

#include "core/text.h"
#include "nn/layers/windows.h"
#include "tindra/ops.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

// `shape` is that of the noise, which broadcasts to `x`.
using Perturb = Array (*)(const Array& key, const Array& x, double amount, const Shape& shape);

Array dropped(const Array& key, const Array& x, double rate, const Shape& shape) {
  return random::dropout(key, x, rate, shape);
}

Array jittered(const Array& key, const Array& x, double stddev, const Shape& shape) {
  return x + stddev * random::normal(key, shape, x.dtype());
}

Array randomly_scaled(const Array& key, const Array& x, double rate, const Shape& shape) {
  return x * (1 + std::sqrt(rate / (1 - rate)) * random::normal(key, shape, x.dtype()));
}

// What is dropped becomes the lower limit of "selu". An affine map then restores the moments.
Array saturated(const Array& key, const Array& x, double rate, const Shape& shape) {
  constexpr double kLimit = -1.7580993408473766;
  const double factor = 1 / std::sqrt((1 - rate) * (1 + rate * kLimit * kLimit));
  return factor * (where(random::bernoulli(key, shape, rate), kLimit, x) - rate * kLimit);
}

// Empty for the input's.
Shape noise_shape_of(Settings& settings) {
  const std::string& name = settings.class_name();
  if (name.starts_with("Gaussian")) return {};
  if (!name.starts_with("Spatial")) return settings.integers("noise_shape", Shape{});
  const Space space(settings);
  Shape shape(space.rank() + 2, 1);
  shape[0] = shape[space.has_channels_first() ? 1 : space.rank() + 1] = kAny;
  return shape;
}

template <Perturb kPerturb>
class Noisy final : public Builtin {
 public:
  explicit Noisy(Settings& settings)
      : Builtin(settings),
        amount_(settings.class_name() == "GaussianNoise" ? settings.number("stddev", {}, 0)
                                                         : settings.number("rate", {}, 0, 1)),
        noise_shape_(noise_shape_of(settings)),
        next_key_(add_random_keys(settings.optional_integer("seed"))) {}

  Tensors call(const Tensors& inputs, Pass& pass) override {
    const Tensor& x = only_input(inputs, static_cast<int>(noise_shape_.size()));
    if (!pass.training || amount_ == 0) return inputs;
    Shape shape = noise_shape_.empty() ? x.values.shape() : noise_shape_;
    const std::size_t skipped = x.values.shape().size() - shape.size();
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == kAny) shape[i] = x.values.shape()[skipped + i];
    }
    return {{kPerturb(next_key_(), computed(x.values), amount_, shape), x.mask}};
  }

 private:
  double amount_;
  Shape noise_shape_;
  std::function<Array()> next_key_;
};

}  // namespace

LayerKinds noise_kinds() {
  LayerKinds kinds = {{"GaussianNoise", make_kind<Noisy<jittered>>},
                      {"GaussianDropout", make_kind<Noisy<randomly_scaled>>},
                      {"AlphaDropout", make_kind<Noisy<saturated>>}};
  for (const char* name : {"Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"})
    kinds.push_back({name, make_kind<Noisy<dropped>>});
  return kinds;
}

Layer Dropout(double rate, const DropoutOptions& options) {
  const Json noise_shape = options.noise_shape ? open_extents(*options.noise_shape) : Json();
  return make_builtin("Dropout", options.name,
                      {{"rate", rate}, {"seed", options.seed}, {"noise_shape", noise_shape}});
}

Layer GaussianNoise(double stddev, const LayerOptions& options) {
  return make_builtin("GaussianNoise", options.name, {{"stddev", stddev}});
}

#define TINDRA_DROPOUT(Name)                                    \
  Layer Name(double rate, const LayerOptions& options) {        \
    return make_builtin(#Name, options.name, {{"rate", rate}}); \
  }
TINDRA_DROPOUT(SpatialDropout1D)
TINDRA_DROPOUT(SpatialDropout2D)
TINDRA_DROPOUT(SpatialDropout3D)
TINDRA_DROPOUT(GaussianDropout)
TINDRA_DROPOUT(AlphaDropout)
#undef TINDRA_DROPOUT

}  // namespace tindra::nn
