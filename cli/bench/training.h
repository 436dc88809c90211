// Timing a network's steps.
#pragma once

#include "bench/meter.h"
#include "bench/training_workloads.h"

namespace tindra::cli::bench {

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
