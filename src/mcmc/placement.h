// Where a model runs, and how.
#pragma once

#include "mcmc/runner.h"

namespace tindra::mcmc {

int choose_device(const Model& model, const Options& options);

std::unique_ptr<Runner> make_runner(const Model& model, Chains& chains, runtime::Context& context);

}  // namespace tindra::mcmc
