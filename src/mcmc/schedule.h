// When, in warm-up, the mass matrix is estimated, and from which draws.
#pragma once

#include "mcmc/chain/chain.h"

namespace tindra::mcmc {

// A shorter warm-up adapts only the step size.
constexpr std::int64_t kLeastWarmupForMass = 20;

// What a chain does at the end of each iteration.
std::vector<chain::u8> warmup_schedule(std::int64_t warmup, const chain::Form& form,
                                       bool adapts_mass);

}  // namespace tindra::mcmc
