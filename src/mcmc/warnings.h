// Reasons to distrust a run's draws, each with advice.
#pragma once

#include "mcmc/chains.h"

namespace tindra::mcmc {

std::vector<std::string> warnings_of(const Model& model, const Chains& chains);

}  // namespace tindra::mcmc
