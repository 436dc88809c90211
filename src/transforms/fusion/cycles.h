// Finding the cycles of a loop, and the mask that they may skip iterations by.
#pragma once

#include "transforms/fusion/iteration.h"

namespace tindra::transforms {

// Whether `node` is a matrix product, or a loop with one.
bool holds_product(const ir::Node& node);

// Each comes after those that it depends on. A carry that does not depend on itself is a cycle with
// no nodes. None has a mask.
std::vector<Cycle> find_cycles(const Iteration& iteration);

// The same with masks, or nothing if there is none, or if what a masked turn computes is not thrown
// away.
std::vector<Cycle> with_masks(const Iteration& iteration, std::vector<Cycle> cycles);

}  // namespace tindra::transforms
