// The networks that are trained, each with one synthetic batch.
#pragma once

#include "tindra/nn/model.h"

namespace tindra::cli::bench {

struct Network {
  nn::Model model;
  nn::Loss loss;
  std::vector<nn::Metric> metrics;
  Array x, y;
  std::optional<Array> sample_weight;
};

struct TrainingWorkload {
  const char* name;
  std::function<Network(std::int64_t batch_size)> make;
  std::int64_t batch_size;
  const char* optimizer;
  double learning_rate;
  std::optional<double> weight_decay;
  // If it has none, they are fitted to the device's speed.
  std::optional<std::int64_t> warmup_steps, steps;
};

const std::vector<TrainingWorkload>& training_workloads();

}  // namespace tindra::cli::bench
