// Timing the sampler.
#pragma once

#include "bench/meter.h"
#include "bench/sampling_workloads.h"

namespace tindra::cli::bench {

struct SamplingOptions {
  std::int64_t chains, warmup, draws;
  std::optional<std::int64_t> seeds;  // By default five, or fewer if they are slow.
};

// With the default options, on the current device. It makes every kernel that a measurement would.
void take_first_step(const SamplingWorkload& workload);

Report measure_sampling(const SamplingWorkload& workload, const SamplingOptions& options,
                        Meter& meter);

}  // namespace tindra::cli::bench
