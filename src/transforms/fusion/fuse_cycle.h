// A cycle as a Recurrence.
#pragma once

#include "transforms/fusion/turn.h"

namespace tindra::transforms {

CycleResults fuse_cycle(Turn& turn, const Cycle& cycle);

}  // namespace tindra::transforms
