// Why a chain gave up, in the modeller's terms.
#pragma once

#include "mcmc/chains.h"

namespace tindra::mcmc {

// Throws ValueError if any has. The caller holds the engine's lock.
void refuse_failed_chains(const Model& model, const Chains& chains, const NamedArrays& initial);

}  // namespace tindra::mcmc
