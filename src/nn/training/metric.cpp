#include <array>
#include <cmath>
#include <limits>

#include "core/text.h"
#include "nn/naming.h"
#include "nn/training/curves.h"
#include "nn/training/objectives.h"
#include "nn/training/sample_losses.h"
#include "ops/support.h"
#include "tindra/nn/functions.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

constexpr const char* kOwnClassKey = "tindra_class_name";

Tally mean_tally(Goal goal, const SampleLoss& measure) {
  const auto of_batch = [measure](const Scored& batch) {
    const auto [given, counted] = measure(batch.targets, batch.predictions.values);
    const Array values =
        astype(given, promote_types(given.dtype(), batch.predictions.values.dtype()));
    const Array factors =
        broadcast_to(factors_for(values, batch.weights, {batch.predictions.mask, counted})
                         .value_or(ones_like(values)),
                     values.shape());
    // Each row counts once, however many steps it has.
    const int64_t steps = values.ndim() ? values.size() / values.shape()[0] : 1;
    const int64_t rows = values.ndim() ? 1 : batch.targets.shape()[0];
    return stack({sum(values * factors), sum(factors)}) * (static_cast<double>(rows) / steps);
  };
  return {"", goal, 2, of_batch, ratio_of};
}

Tensor binary_matches(const Array& y, const Array& p, double threshold) {
  return {matched(y, p) == astype(p > threshold, p.dtype())};
}

Tensor categorical_matches(const Array& y, const Array& p) {
  return {argmax(matched(y, p), -1) == argmax(p, -1)};
}

Tensor sparse_matches(const Array& y, const Array& p) {
  return {labels_for(y, p) == argmax(p, -1)};
}

Tensor suited_matches(const Array& y, const Array& p) {
  if (p.ndim() < 2 || p.shape().back() == 1) return binary_matches(y, p, 0.5);
  return are_labels(y.shape(), p.shape()) ? sparse_matches(y, p) : categorical_matches(y, p);
}

Tally binary_accuracy(Settings& settings) {
  return mean_tally(
      Goal::Max, [threshold = settings.number("threshold", 0.5)](const Array& y, const Array& p) {
        return binary_matches(y, p, threshold);
      });
}

Tally root_mean_square(Settings& /*settings*/) {
  Tally tally = mean_tally(Goal::Min, [](const Array& y, const Array& p) {
    const Array squares = square(matched(y, p) - p);
    return Tensor{squares.ndim() > 1 ? mean(squares, -1) : squares};
  });
  tally.result = [](const std::vector<double>& totals) { return std::sqrt(ratio_of(totals)); };
  return tally;
}

// Counts as curves.h has them. One more total counts the scores that are NaN, which have no bin.
Tally binned_tally(int64_t bins, const std::function<Array(const Array&)>& bin_of,
                   double (*result)(const std::vector<double>&)) {
  const auto of_batch = [=](const Scored& batch) {
    const Array& p = batch.predictions.values;
    const Array bin = clip(astype(bin_of(p), DType::Int32), 0, bins - 1);
    const Array factors =
        factors_for(p, batch.weights, {batch.predictions.mask}).value_or(ones_like(p));
    const Array labels = where(factors == 0, 0, matched(batch.targets, p));
    // The check gives zeros. Adding them keeps it in the program.
    const Array shares = labels + array_of(ir::require(node_of((labels >= 0) & (labels <= 1)),
                                                       "labels must be from 0 to 1, and not NaN"));
    // A soft label is a positive and a negative in shares.
    const Array places = where(isnan(p), 2 * bins, stack({bin, bin + bins}));
    const Array counts = stack({factors * (1 - shares), factors * shares});
    return segment_sum(counts, places, 2 * bins + 1, OutOfRange::Drop);
  };
  return {"", Goal::Max, 2 * bins + 1, of_batch, [result](const std::vector<double>& totals) {
            if (totals.back() != 0) return std::numeric_limits<double>::quiet_NaN();
            return result({totals.begin(), totals.end() - 1});
          }};
}

Tally area(Settings& settings) {
  const int64_t bins = settings.integer("num_thresholds", 200, 2, 1'000'000) - 1;
  const std::string curve = settings.text("curve", "ROC");
  if (curve != "ROC" && curve != "PR") settings.refuse("curve");
  settings.only("summation_method", "interpolation");
  settings.only("multi_label", false);
  const bool from_logits = settings.flag("from_logits", false);
  return binned_tally(
      bins, [=](const Array& p) { return ceil((from_logits ? sigmoid(p) : p) * bins) - 1; },
      curve == "ROC" ? roc_area : precision_recall_area);
}

Tally precision_by_rank(Settings& settings) {
  constexpr int64_t kBinsPerUnit = 200, kMiddle = 16 * kBinsPerUnit;
  const bool from_logits = settings.flag("from_logits", false);
  settings.only("curve", "PR");
  const auto bin_of = [=](const Array& given) {
    const Array p = clip(given, 0, 1);
    return round((from_logits ? given : log(p) - log1p(-p)) * kBinsPerUnit) + kMiddle;
  };
  return binned_tally(2 * kMiddle + 1, bin_of, average_precision);
}

template <bool kIsRecall>
Tally at_threshold(Settings& settings) {
  const double threshold = settings.number("thresholds", 0.5);
  return binned_tally(
      2, [=](const Array& p) { return p > threshold; },
      [](const std::vector<double>& n) {
        return ratio_of({n[3], n[3] + n[kIsRecall ? 2 : 1]});
      });
}

template <Tensor (*kMatches)(const Array&, const Array&)>
Tally accuracy(Settings& /*settings*/) {
  return mean_tally(Goal::Max, kMatches);
}

struct MetricKind {
  const char* class_name;
  Tally (*make)(Settings&);
};

constexpr std::array<MetricKind, 8> kMetricKinds = {
    {{"BinaryAccuracy", binary_accuracy},
     {"CategoricalAccuracy", accuracy<categorical_matches>},
     {"SparseCategoricalAccuracy", accuracy<sparse_matches>},
     {"RootMeanSquaredError", root_mean_square},
     {"AUC", area},
     {"AveragePrecision", precision_by_rank},
     {"Precision", at_threshold<false>},
     {"Recall", at_threshold<true>}}};

const MetricKind* find_kind(const std::string& name) {
  for (const MetricKind& kind : kMetricKinds) {
    if (same_words(kind.class_name, name)) return &kind;
  }
  return nullptr;
}

std::string class_named(const std::string& name) {
  if (const MetricKind* kind = find_kind(name)) return kind->class_name;
  const SampleLossKind* measure = find_sample_loss(name);
  if (!measure || !*measure->metric_class)
    fail<UnsupportedError>("the metric '", name, "' is not supported");
  return measure->metric_class;
}

// As in Keras, a label that is out of range and that only the loss ignores costs nothing.
Tally label_tally(const SampleLoss& measure) {
  Tally tally = mean_tally(Goal::Min, measure);
  tally.of_batch = [measure](const Scored& batch) {
    const auto forgiving = [&](const Array& y, const Array& p) {
      const int64_t ignored = batch.ignored_class.value_or(0);
      if (p.ndim() == 0 || (ignored >= 0 && ignored < p.shape().back())) return measure(y, p);
      const Array labels = labels_for(y, p);
      const Array is_ignored = astype(labels, DType::Int64) == ignored;
      // The metric may have a class of its own to leave out.
      const Tensor costs = measure(where(is_ignored, 0, labels), p);
      return Tensor{where(is_ignored, 0, costs.values), measure(labels, p).mask};
    };
    return mean_tally(Goal::Min, forgiving).of_batch(batch);
  };
  return tally;
}

Tally of_measure(Settings& settings) {
  const SampleLoss measure = find_sample_loss(settings.class_name())->make(settings);
  if (settings.class_name() == "SparseCategoricalCrossentropy") return label_tally(measure);
  if (settings.class_name() != "CosineSimilarity") return mean_tally(Goal::Min, measure);
  return mean_tally(Goal::Max,
                    [=](const Array& y, const Array& p) { return Tensor{-measure(y, p).values}; });
}

}  // namespace

double ratio_of(const std::vector<double>& totals) {
  return totals[1] == 0 ? 0 : totals[0] / totals[1];
}

Tally tally_of(const Metric& metric) {
  const Json& config = Access::config(metric);
  if (config.is_string()) {
    const Measure& own = Access::measure(metric);
    Tally tally =
        own ? mean_tally(Goal::Auto, aligned(own)) : mean_tally(Goal::Max, suited_matches);
    tally.name = config.as_string();
    return tally;
  }
  const Json& own_class = config[kOwnClassKey];
  Settings settings(identifier_of(own_class.is_null() ? config : own_class), config["config"]);
  const MetricKind* kind = find_kind(settings.class_name());
  Tally tally = kind ? kind->make(settings) : of_measure(settings);
  tally.name = settings.text("name", "");
  settings.ignore({"dtype"});
  settings.finish();
  return tally;
}

Metric::Metric(const char* name) : Metric(std::string(name)) {}

Metric::Metric(const std::string& name, const Json& settings) : config_(name) {
  if (name == "accuracy" || name == "acc") {
    Settings(name, settings).finish();
    return;
  }
  const std::string class_name = class_named(name);
  const Json named = settings.with("name", Settings(class_name, settings).text("name", name));
  config_ = keras_object("keras.metrics", class_name, named);
  if (class_name == "AveragePrecision")
    config_ = keras_object("keras.metrics", "AUC", named.with("curve", "PR"))
                  .with(kOwnClassKey, class_name);
  tally_of(*this);
}

Metric::Metric(const std::string& name, Measure measure)
    : config_(name), measure_(std::move(measure)) {
  if (!measure_) fail("Metric: received an empty function for '", name, "'");
}

Metric metric_from(const Json& object) {
  if (!is_from_keras(object))
    fail<UnsupportedError>("the metric ", identifier_of(object), " is not one of Keras's");
  const Json& own_class = object[kOwnClassKey];
  return {identifier_of(own_class.is_null() ? object : own_class),
          object["config"].is_object() ? object["config"] : Json::object()};
}

Metric AUC(const AUCOptions& options) {
  return {"AUC", Json::object({{"name", options.name},
                               {"num_thresholds", options.num_thresholds},
                               {"curve", options.curve},
                               {"from_logits", options.from_logits}})};
}

Metric AveragePrecision(bool from_logits) {
  return {"average_precision", Json::object({{"from_logits", from_logits}})};
}

}  // namespace tindra::nn
