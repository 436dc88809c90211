// Running a loop's cycles one after another.
#pragma once

#include "transforms/fusion/iteration.h"

namespace tindra::transforms {

// The loop's final carries and its outputs. A cycle that cannot be fused is a loop of its own, but
// if no cycle that matters can, it throws Unfusable.
ir::Values split_loop(Iteration& iteration, const std::vector<Cycle>& cycles);

// The same with each cycle as a plain loop, which was not fused because of `why`.
ir::Values hoist_from_loop(Iteration& iteration, const std::vector<Cycle>& cycles,
                           const std::string& why);

}  // namespace tindra::transforms
