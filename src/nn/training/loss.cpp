#include "core/text.h"
#include "nn/training/objectives.h"
#include "nn/training/sample_losses.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

enum class Reduction : std::uint8_t { Mean, Sum, WeightedMean };

struct Resolved {
  SampleLoss measure;
  Reduction reduction = Reduction::Mean;
};

const SampleLossKind& kind_named(const std::string& name) {
  const SampleLossKind* kind = find_sample_loss(name);
  if (!kind) fail<UnsupportedError>("the loss '", name, "' is not supported");
  return *kind;
}

Resolved resolve(const Json& config) {
  const SampleLossKind& kind = kind_named(identifier_of(config));
  Settings settings(kind.loss_class, config["config"]);
  Resolved resolved{kind.make(settings)};
  const std::string reduction = settings.text("reduction", "mean");
  if (reduction == "sum") {
    resolved.reduction = Reduction::Sum;
  } else if (reduction == "mean_with_sample_weight") {
    resolved.reduction = Reduction::WeightedMean;
  } else if (reduction != "mean" && reduction != "sum_over_batch_size") {
    settings.refuse("reduction");
  }
  settings.ignore({"name", "dtype"});
  settings.finish();
  return resolved;
}

Json settings_of(const CrossentropyOptions& options) {
  const Json settings = Json::object({{"from_logits", options.from_logits}});
  return options.label_smoothing == 0 ? settings
                                      : settings.with("label_smoothing", options.label_smoothing);
}

}  // namespace

std::optional<Array> factors_for(const Array& values, const std::optional<Array>& weights,
                                 std::initializer_list<std::optional<Array>> masks) {
  std::optional<Array> product;
  const auto include = [&](const std::optional<Array>& factor, const char* what) {
    if (!factor) return;
    Shape shape = factor->shape();
    if (std::ssize(shape) == values.ndim() + 1 && shape.back() == 1) shape.pop_back();
    const auto fits = [](int64_t extent, int64_t other) { return extent == other || extent == 1; };
    if (std::ssize(shape) > values.ndim() ||
        !std::equal(shape.begin(), shape.end(), values.shape().begin(), fits)) {
      fail("received ", what, " of shape ", factor->shape(),
           " for a batch whose losses have shape ", values.shape());
    }
    shape.resize(values.shape().size(), 1);
    const Array x = astype(reshape(*factor, shape), values.dtype());
    product = product ? *product * x : x;
  };
  include(weights, "sample weights");
  for (const auto& mask : masks) include(mask, "a mask");
  return product;
}

std::optional<int64_t> ignored_class_of(const Loss& loss) {
  if (Access::measure(loss)) return {};
  return Settings("", Access::config(loss)["config"]).optional_integer("ignore_class");
}

Array batch_loss(const Loss& loss, const Scored& batch) {
  const Measure& own = Access::measure(loss);
  const Array& predictions = batch.predictions.values;
  const Resolved resolved = own ? Resolved{aligned(own)} : resolve(Access::config(loss));
  const auto [values, counted] = resolved.measure(batch.targets, predictions);
  const auto factors = factors_for(values, batch.weights, {batch.predictions.mask, counted});
  Array total = sum(factors ? values * *factors : values);
  if (resolved.reduction == Reduction::Sum) return total;
  const auto shares = resolved.reduction == Reduction::WeightedMean
                          ? factors
                          : factors_for(values, {}, {batch.predictions.mask, counted});
  if (!shares) return total / std::max<int64_t>(values.size(), 1);
  const Array count = sum(broadcast_to(*shares, values.shape()));
  return total / where(count == 0, 1, count);
}

Loss::Loss(const char* name) : Loss(std::string(name)) {}

Loss::Loss(const std::string& name, const Json& settings)
    : config_(keras_object("keras.losses", kind_named(name).loss_class, settings)) {
  resolve(config_);
}

Loss::Loss(Measure measure) : measure_(std::move(measure)) {
  if (!measure_) fail("Loss: received an empty function");
}

Array Loss::operator()(const Array& targets, const Array& predictions) const {
  return batch_loss(*this, {targets, {predictions}});
}

Array Loss::operator()(const Array& targets, const Tensor& predictions,
                       const std::optional<Array>& sample_weight) const {
  return batch_loss(*this, {targets, predictions, sample_weight});
}

void warn_of_targets(const Loss& loss, const Array& targets) {
  if (Access::measure(loss) || identifier_of(Access::config(loss)) != "BinaryCrossentropy") return;
  // On the host, where it compiles no kernel.
  const Device host("cpu");
  const DeviceScope scope(host);
  const Array y = astype(targets.to(host), DType::Float32);
  if (!any((y < 0) | (y > 1)).item<bool>()) return;
  notify_once(cat("binary cross-entropy needs targets from 0 to 1, and these are from ",
                  min(y).item<float>(), " to ", max(y).item<float>()));
}

Loss loss_from(const Json& object) {
  if (!is_from_keras(object))
    fail<UnsupportedError>("the loss ", identifier_of(object), " is not one of Keras's");
  return {identifier_of(object), object["config"].is_object() ? object["config"] : Json::object()};
}

Loss BinaryCrossentropy(const CrossentropyOptions& options) {
  return {"BinaryCrossentropy", settings_of(options)};
}

Loss CategoricalCrossentropy(const CrossentropyOptions& options) {
  return {"CategoricalCrossentropy", settings_of(options)};
}

Loss SparseCategoricalCrossentropy(const CrossentropyOptions& options) {
  return {"SparseCategoricalCrossentropy", settings_of(options)};
}

Loss Huber(double delta) { return {"Huber", Json::object({{"delta", delta}})}; }

}  // namespace tindra::nn
