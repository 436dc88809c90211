// Starting a model alike on every rank.
#pragma once

#include <string_view>

#include "nn/graph.h"

namespace tindra::nn {

// Refuses ranks that differ in their models or in `details`, and gives all of them rank 0's
// weights, random state and, `with_optimizer`, optimizer.
void start_alike(std::string_view place, const Model& model, bool with_optimizer,
                 std::string_view details = "");

}  // namespace tindra::nn
