// The arguments of Keras's `compile`, in both directions.
#include <algorithm>

#include "core/text.h"
#include "nn/config/config.h"
#include "nn/config/nest.h"
#include "nn/graph.h"
#include "nn/naming.h"
#include "nn/settings.h"
#include "nn/training/objectives.h"
#include "nn/training/optimizer.h"
#include "nn/training/trainer.h"

namespace tindra::nn {
namespace {

// Keras takes one value for all outputs, a list with one for each, or a dict by their names.
Json::List by_output(Settings& settings, std::string_view key, const Model& model, bool are_lists) {
  const std::vector<std::string> names = model.output_names();
  const Json& given = settings.take(key);
  Json::List values(names.size(), given);
  if (const Json::List* items = items_of(given)) {
    const bool is_nested = items->size() == 1 && items_of(items->front());
    if (are_lists && names.size() == 1 && !is_nested) return values;
    if (items->size() == names.size()) return *items;
    if (!are_lists || !items->empty()) settings.expected(key, "one for each output");
  } else if (!keys_of(given).empty()) {
    for (const std::string& name : keys_of(given)) {
      if (std::ranges::count(names, name) == 0) settings.expected(key, "the names of outputs");
    }
    for (std::size_t i = 0; i < names.size(); ++i) values[i] = given[names[i]];
  }
  return values;
}

std::vector<Metric> metrics_from(const Json& given) {
  std::vector<Metric> metrics;
  for (const Json& item : items_of(given) ? *items_of(given) : Json::List{given}) {
    try {
      if (!item.is_null()) metrics.push_back(metric_from(item));
    } catch (const UnsupportedError& error) {
      notify_once(printable(cat("a metric is skipped, because ", error.what())));
    }
  }
  return metrics;
}

Json describe(const std::vector<Metric>& metrics) {
  Json::List configs;
  for (const Metric& metric : metrics) {
    if (!Access::measure(metric)) configs.push_back(Access::config(metric));
  }
  return configs;
}

}  // namespace

void read_compilation(const Json& arguments, const Model& model) {
  Settings settings("compile", arguments);
  if (settings.take("optimizer").is_null()) return;
  Optimizer optimizer = "sgd";
  std::string refusal;
  try {
    optimizer = optimizer_from(arguments["optimizer"]);
  } catch (const UnsupportedError& error) {
    refusal = printable(error.what());
  }
  const Json::List losses = by_output(settings, "loss", model, false);
  const Json::List weights = by_output(settings, "loss_weights", model, false);
  const Json::List metrics = by_output(settings, "metrics", model, true);
  const Json::List weighted = by_output(settings, "weighted_metrics", model, true);
  settings.ignore({"run_eagerly", "steps_per_execution", "jit_compile", "auto_scale_loss"});
  settings.finish();
  std::vector<Objective> objectives;
  objectives.reserve(losses.size());
  for (std::size_t i = 0; i < losses.size(); ++i) {
    objectives.push_back({losses[i].is_null() ? std::nullopt : std::optional(loss_from(losses[i])),
                          weights[i].is_null() ? 1 : weights[i].as_number(),
                          metrics_from(metrics[i]), metrics_from(weighted[i])});
  }
  model.compile_outputs(optimizer, objectives);
  trainer_of(model).arguments_read = arguments;
  trainer_of(model).optimizer_refusal = refusal;
}

Json describe_compilation(const Model& model) {
  const Trainer& trainer = trainer_of(model);
  const Json optimizer = Access::state(model.optimizer()).describe();
  if (!trainer.arguments_read.is_null()) return trainer.arguments_read.with("optimizer", optimizer);

  Json::List losses, weights, metrics, weighted;
  bool has_code = false, has_weights = false, has_metrics = false, has_weighted = false;
  for (const Objective& objective : trainer.objectives()) {
    losses.push_back(objective.loss ? Access::config(*objective.loss) : Json());
    weights.emplace_back(objective.loss_weight);
    metrics.push_back(describe(objective.metrics));
    weighted.push_back(describe(objective.weighted_metrics));
    has_code |= objective.loss && Access::measure(*objective.loss);
    has_weights |= objective.loss_weight != 1;
    has_metrics |= !metrics.back().as_list().empty();
    has_weighted |= !weighted.back().as_list().empty();
  }
  const auto nested = [&](bool is_needed, const Json::List& values) {
    if (!is_needed) return Json();
    return values.size() == 1 ? values[0] : fill_nest(graph_of(model).output_nest, values);
  };
  // With one loss missing, the others must not train as if they were all.
  return Json::object({{"optimizer", optimizer},
                       {"loss", nested(!has_code, losses)},
                       {"loss_weights", nested(!has_code && has_weights, weights)},
                       {"metrics", nested(has_metrics, metrics)},
                       {"weighted_metrics", nested(has_weighted, weighted)}});
}

}  // namespace tindra::nn
