// Starting a model alike on every rank.
#pragma once

#include "nn/graph.h"

namespace tindra::nn {

// Refuses ranks whose models differ, and gives all of them rank 0's weights, random state and
// optimizer.
void start_alike(const Model& model);

}  // namespace tindra::nn
