#include "nn/training/metric_accumulators.h"

#include <algorithm>

#include "core/text.h"
#include "nn/settings.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

// From the host, so that it needs no kernel.
Array no_totals(int64_t size, DType dtype) {
  const std::vector<double> nothing(size);
  return {nothing.data(), {size}, dtype};
}

}  // namespace

MetricAccumulators::MetricAccumulators(const std::vector<Objective>& objectives,
                                       const std::vector<std::string>& output_names, DType dtype) {
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(entries_,
                               [&](const Entry& entry) { return entry.tally.name == name; });
  };
  const auto include = [&](Tally tally, const std::string& prefix, std::size_t source,
                           bool weighted) {
    const std::string own = tally.name;
    tally.name = prefix + own;
    if (weighted && is_taken(tally.name)) tally.name = cat(prefix, "weighted_", own);
    if (is_taken(tally.name)) fail("compile: two metrics are named '", tally.name, "'");
    entries_.push_back({tally, Variable(no_totals(tally.size, dtype)), source, weighted});
  };
  const Tally loss{"loss", Goal::Min, 2, nullptr, ratio_of};
  include(loss, "", 0, false);
  std::size_t losses = 0;
  for (std::size_t i = 0; i < objectives.size(); ++i) {
    const std::string prefix = objectives.size() > 1 ? output_names[i] + "_" : "";
    if (objectives[i].loss && objectives.size() > 1) include(loss, prefix, ++losses, false);
    for (const Metric& metric : objectives[i].metrics) include(tally_of(metric), prefix, i, false);
    for (const Metric& metric : objectives[i].weighted_metrics)
      include(tally_of(metric), prefix, i, true);
  }
}

void MetricAccumulators::add(const Arrays& losses, const std::vector<Scored>& outputs) const {
  const int64_t rows = outputs[0].targets.shape()[0];
  for (const Entry& entry : entries_) {
    const auto of_batch = [&] {
      if (!entry.tally.of_batch) return where(arange(0, 2) == 0, losses[entry.source] * rows, rows);
      Scored batch = outputs[entry.source];
      if (!entry.is_weighted) batch.weights.reset();
      return entry.tally.of_batch(batch);
    };
    within(cat("the metric '", entry.tally.name, "'"), [&] {
      entry.totals.assign(entry.totals.value() + astype(of_batch(), entry.totals.dtype()));
    });
  }
}

void MetricAccumulators::reset() const {
  for (const Entry& entry : entries_)
    entry.totals.assign(no_totals(entry.tally.size, entry.totals.dtype()));
}

Logs MetricAccumulators::read() const {
  Logs logs;
  for (const Entry& entry : entries_) {
    const Array value = entry.totals.value();
    std::vector<double> totals;
    if (value.dtype() == DType::Float64) {
      totals = value.to_vector<double>();
    } else {
      const std::vector<float> narrow = value.to_vector<float>();
      totals.assign(narrow.begin(), narrow.end());
    }
    logs.entries.emplace_back(entry.tally.name, entry.tally.result(totals));
  }
  return logs;
}

Variables MetricAccumulators::totals() const {
  Variables all;
  for (const Entry& entry : entries_) all.push_back(entry.totals);
  return all;
}

Goal MetricAccumulators::goal_of(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (name == entry.tally.name || name == "val_" + entry.tally.name) return entry.tally.goal;
  }
  return Goal::Auto;
}

double Logs::operator[](std::string_view name) const {
  std::string names;
  for (const auto& [known, value] : entries) {
    if (known == name) return value;
    names += cat(names.empty() ? "" : ", ", known);
  }
  fail("there is no result named '", name, "'; there are ", names);
}

}  // namespace tindra::nn
