// The running totals, on the device, of a model's losses and metrics.
#pragma once

#include "nn/training/objectives.h"

namespace tindra::nn {

class MetricAccumulators {
 public:
  MetricAccumulators(const std::vector<Objective>& objectives,
                     const std::vector<std::string>& output_names, DType dtype);

  // `losses` are the total, and then that of each output that has one. It is traced.
  void add(const Arrays& losses, const std::vector<Scored>& outputs) const;
  void reset() const;
  // Waits for the device.
  [[nodiscard]] Logs read() const;

  [[nodiscard]] Variables totals() const;
  // Auto if it is unknown.
  [[nodiscard]] Goal goal_of(std::string_view name) const;

 private:
  struct Entry {
    Tally tally;  // That of a loss has no `of_batch`.
    Variable totals;
    std::size_t source;  // Which loss or output.
    bool is_weighted;
  };

  std::vector<Entry> entries_;
};

}  // namespace tindra::nn
