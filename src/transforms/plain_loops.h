// For code that runs a whole graph at once, where a loop's turn launches nothing.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// Nothing can interrupt such code, so it gives up on a While after this many iterations.
constexpr int kMostWholeIterations = 1 << 20;

// `results` with each recurrence as the loop that defines it, and no loop marked as a slow one.
// The bodies of loops are left as they are.
ir::Values with_plain_loops(const ir::Values& results);

}  // namespace tindra::transforms
