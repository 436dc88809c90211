#include "nn/layers/builtin.h"

#include <algorithm>

#include "core/text.h"
#include "core/vectors.h"
#include "nn/initializers.h"
#include "nn/naming.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

class Stateless final : public Builtin {
 public:
  Stateless(Settings& settings, std::function<Tensors(const Tensors&)> function)
      : Builtin(settings), function_(std::move(function)) {}

  Tensors call(const Tensors& inputs, Pass& /*pass*/) override { return function_(inputs); }

 private:
  std::function<Tensors(const Tensors&)> function_;
};

}  // namespace

Builtin::Builtin(Settings& settings)
    : LayerBase(settings.class_name(), settings.text("name", "")), settings_(settings.all()) {
  LayerState& state = Access::state(*this);
  state.module = "keras.layers";
  state.registered_name = {};
  state.activity = regularizer_of(settings, "activity_regularizer");
  // A constraint acts only after a step of training.
  for (const auto& [key, value] : settings_.as_object()) {
    if (key.ends_with("_constraint") && !settings.take(key).is_null())
      state.lacks = printable(cat("the option ", key, "=", identifier_of(value)));
  }
}

Array Builtin::computed(const Array& x) const { return astype(x, compute_dtype()); }

Variable Builtin::add_weight_of(const std::string& name, const Array& value,
                                WeightOptions options) {
  options.initializer = "zeros";
  add_weight(name, value.shape(), options);
  // The variable itself is replaced, since an assignment in a trace would not last.
  auto& weights = Access::state(*this).weights;
  return std::ranges::find(weights, name, &detail::Weight::name)->variable = Variable(value);
}

bool Builtin::keyword(const Pass& pass, std::string_view key) const {
  const Json& given = pass.keywords[key];
  return (given.is_null() ? Access::state(*this).keywords[key] : given).as_bool();
}

Layer make_builtin(const std::string& class_name, const Json& config) {
  static const LayerKinds kinds = joined(
      core_kinds(), activation_kinds(), recurrent_kinds(), reshaping_kinds(), merging_kinds(),
      normalization_kinds(), convolution_kinds(), pooling_kinds(), resampling_kinds(),
      scaling_kinds(), category_kinds(), noise_kinds(), augmentation_kinds(), einsum_kinds(),
      multi_head_kinds(), attention_kinds(), application_kinds());
  const auto kind = std::ranges::find(kinds, class_name, &LayerKind::class_name);
  if (kind == kinds.end()) fail<UnsupportedError>("the layer ", class_name, " is not supported");
  Settings settings(class_name, config);
  Layer layer = kind->make(settings);
  settings.finish();
  return layer;
}

Layer make_builtin(const std::string& class_name, const std::string& name,
                   std::initializer_list<std::pair<std::string_view, Json>> settings) {
  return make_builtin(class_name, Json::object(settings).with("name", name));
}

Layer stateless(Settings& settings, std::function<Tensors(const Tensors&)> function) {
  return make_layer<Stateless>(settings, std::move(function));
}

Layer unary(Settings& settings, Mask mask, std::function<Array(const Array&)> function) {
  return stateless(settings, [mask, f = std::move(function)](const Tensors& inputs) {
    const Tensor& x = only_input(inputs);
    return Tensors{{f(x.values), mask == Mask::Keep ? x.mask : std::nullopt}};
  });
}

const Tensor& only_input(const Tensors& inputs, int least_rank) {
  if (inputs.size() != 1) fail("received ", inputs.size(), " inputs, expected one");
  if (inputs[0].values.ndim() < least_rank) {
    fail("received an input with ", inputs[0].values.ndim(), " axes, expected at least ",
         least_rank, " with the batch's");
  }
  return inputs[0];
}

Array aligned(const Array& mask, const Array& x) {
  Shape shape = mask.shape();
  const auto fits = [](int64_t extent, int64_t other) { return extent == other || extent == 1; };
  if (mask.ndim() > x.ndim() || !std::equal(shape.begin(), shape.end(), x.shape().begin(), fits))
    fail("received a mask of shape ", shape, " for values of shape ", x.shape());
  shape.resize(x.shape().size(), 1);
  return reshape(astype(mask, DType::Bool), shape);
}

int64_t inner_axis(int64_t axis, int64_t rank) {
  const int64_t position = axis < 0 ? axis + rank : axis;
  if (position < 1 || position >= rank)
    fail("received axis ", axis, " of ", rank, " axes, expected one other than the batch's");
  return position;
}

Array widened(const Array& x) {
  return is_floating(x.dtype()) ? astype(x, promote_types(x.dtype(), DType::Float32)) : x;
}

Regularizer regularizer_of(Settings& settings, std::string_view key) {
  const Json& object = settings.take(key);
  if (object.is_null()) return {};
  const std::string kind = identifier_of(object);
  if (!is_from_keras(object) || (kind != "L1" && kind != "L2" && kind != "L1L2"))
    settings.refuse(key);
  Settings factors(kind, object["config"]);
  const Regularizer result{factors.number("l1", kind == "L1" ? 0.01 : 0, 0),
                           factors.number("l2", kind == "L2" ? 0.01 : 0, 0)};
  factors.finish();
  return result;
}

WeightOptions weight_options(Settings& settings, const std::string& weight,
                             const char* initializer) {
  const Json& given = settings.take(weight + "_initializer");
  return {initializer_from(given.is_null() ? Json(initializer) : given),
          regularizer_of(settings, weight + "_regularizer")};
}

Json open_extents(const Shape& shape) {
  Json::List extents;
  for (const int64_t extent : shape) extents.push_back(extent == kAny ? Json() : Json(extent));
  return extents;
}

Json to_json(const Initializer& initializer) { return Access::config(initializer); }

Json to_json(const Regularizer& regularizer) {
  if (regularizer.l1 == 0 && regularizer.l2 == 0) return {};
  return keras_object("keras.regularizers", "L1L2",
                      Json::object({{"l1", regularizer.l1}, {"l2", regularizer.l2}}));
}

}  // namespace tindra::nn
