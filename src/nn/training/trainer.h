// A compiled model's steps.
#pragma once

#include "nn/graph.h"
#include "nn/training/feed.h"
#include "nn/training/metric_accumulators.h"

namespace tindra::nn {

// A batch is the inputs, the targets, and perhaps the sample weights.
class Trainer {
 public:
  Trainer(const Model& model, Optimizer optimizer, std::vector<Objective> objectives);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Throws UnsupportedError if it stands in for one that Tindra lacks.
  [[nodiscard]] const Optimizer& optimizer() const;
  [[nodiscard]] const std::vector<Objective>& objectives() const { return objectives_; }

  // Checks the number of arrays, and puts them in the order of a batch.
  [[nodiscard]] Arrays arrays_of(const Dataset& data) const;
  // Throws what a step on rows of `arrays` would for their shapes and types.
  void check_shapes(const Arrays& arrays) const;
  // Makes the training steps follow which layers are frozen now.
  void refresh();
  Logs train_on_batch(const Arrays& batch, int64_t steps);
  // A whole pass of a feed for `testing`.
  Logs test(Feed& feed) const;

  const MetricAccumulators train_scores, test_scores;
  Stepper training, testing;
  // If it was compiled from a file, the arguments there, which are saved as they are.
  Json arguments_read;
  // Why the optimizer of that file could not be made, if it could not.
  std::string optimizer_refusal;

 private:
  void step(const Arrays& batch, bool is_training) const;

  Graph& graph_;
  Optimizer optimizer_;
  std::vector<Objective> objectives_;
  std::vector<bool> were_trainable_;
  std::optional<Compiled> on_batch_;
};

// Throws unless the model is compiled.
Trainer& trainer_of(const Model& model);

}  // namespace tindra::nn
