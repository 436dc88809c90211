// Trading time for memory in recurrences.
//
// A recurrence is a loop over segments of its steps, each a shorter recurrence. The derivative of
// that loop keeps only the states between segments, and runs each forwards again before it goes
// back through it.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// `results` with every recurrence that works on more than `least_bytes` cut into `count` segments,
// or into the fewer that take the least memory.
ir::Values in_segments(const ir::Values& results, int64_t count, int64_t least_bytes);

}  // namespace tindra::transforms
