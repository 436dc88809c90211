// Cutting a model around its heavy part, so that the light work on either side needs no launch.
#pragma once

#include "array/constants.h"

namespace tindra::mcmc {

// Each graph's last parameters are the model's constants.
struct Split {
  // From a position to what the middle needs.
  ir::Graph head;
  // For all chains at once: from those, stacked, to what the tail needs.
  ir::Graph middle;
  // From the position and the middle's results to the model's.
  ir::Graph tail;
};

// If nothing is heavy, or if `whole`, the tail is everything and the others have no results.
Split split_model(const WithConstants& model, int64_t chains, bool whole);

// `graph` for all chains, with a new first axis on its first `varying` parameters and its results.
ir::Graph for_all_chains(const ir::Graph& graph, std::size_t varying, int64_t chains);

}  // namespace tindra::mcmc
