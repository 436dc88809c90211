// Losses and metrics as a training step uses them.
#pragma once

#include "nn/access.h"

namespace tindra::nn {

// One output's part of a batch.
struct Scored {
  Array targets;
  Tensor predictions;
  std::optional<Array> weights;
  std::optional<std::int64_t> ignored_class;  // That of the output's loss.
};

// From Keras's description of one.
Loss loss_from(const Json& object);
Metric metric_from(const Json& object);

std::optional<std::int64_t> ignored_class_of(const Loss& loss);
Array batch_loss(const Loss& loss, const Scored& batch);
// Says so if the loss would take them, but has no minimum for them.
void warn_of_targets(const Loss& loss, const Array& targets);

// A metric, as totals that each batch adds to.
struct Tally {
  std::string name;
  Goal goal;
  std::int64_t size;
  std::function<Array(const Scored&)> of_batch;
  std::function<double(const std::vector<double>& totals)> result;
};
Tally tally_of(const Metric& metric);
// The first of two totals over the second.
double ratio_of(const std::vector<double>& totals);

// The product of `weights` and `masks`, with trailing axes to broadcast to `values`. None if there
// are neither.
std::optional<Array> factors_for(const Array& values, const std::optional<Array>& weights,
                                 std::initializer_list<std::optional<Array>> masks);

}  // namespace tindra::nn
