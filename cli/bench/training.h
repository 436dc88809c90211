// The networks that are trained, each with one synthetic batch, and timing their steps.
#pragma once

#include "bench/meter.h"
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

// What is left out is the workload's own.
struct TrainingOptions {
  std::optional<std::int64_t> batch_size, warmup_steps, steps;
  std::optional<std::string> optimizer;  // "sgd", "momentum", "rmsprop" or "adam".
  bool forward_only = false;
};

// With its defaults, on the current device. It makes every kernel that a measurement would.
void take_first_step(const TrainingWorkload& workload);

Report measure_training(const TrainingWorkload& workload, const TrainingOptions& options,
                        Meter& meter);

}  // namespace tindra::cli::bench
