// Reasons to disable a run's draws, each with advice.
#pragma once

#include "mcmc/chains.h"

namespace tindra::mcmc {

// Measuring how chains mix can be slow, so it ends early unless `goes_on`.
std::vector<std::string> warnings_of(const Model& model, const Chains& chains,
                                     FunctionRef<bool()> goes_on);

}  // namespace tindra::mcmc
