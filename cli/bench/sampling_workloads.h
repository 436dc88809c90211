// The posteriors that are sampled, with synthetic data.
#pragma once

#include <span>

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

}  // namespace tindra::cli::bench
