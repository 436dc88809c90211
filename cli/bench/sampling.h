// The posteriors that are sampled, with synthetic data, and timing the sampler on them.
#pragma once

#include <span>

#include "bench/meter.h"
#include "tindra/mcmc.h"

namespace tindra::cli::bench {

struct Posterior {
  mcmc::LogDensity log_density;
  mcmc::Parameters parameters;
};

struct SamplingWorkload {
  const char* name;
  Posterior (*make)();
};

std::span<const SamplingWorkload> sampling_workloads();

struct SamplingOptions {
  std::int64_t chains, warmup, draws;
  std::optional<std::int64_t> seeds;  // By default five, or fewer if they are slow.
};

// With the default options, on the current device. It makes every kernel that a measurement would.
void take_first_step(const SamplingWorkload& workload);

Report measure_sampling(const SamplingWorkload& workload, const SamplingOptions& options,
                        Meter& meter);

}  // namespace tindra::cli::bench
