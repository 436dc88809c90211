// A cycle as a Recurrence.
#pragma once

#include "transforms/fusion/iteration.h"

namespace tindra::transforms {

CycleResults fuse_cycle(Iteration& iteration, const Cycle& cycle);

}  // namespace tindra::transforms
