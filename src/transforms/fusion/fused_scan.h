// Recognising recurrences in a loop.
//
// Carries that depend on each other form a cycle, and each cycle is a loop of its own, so stacked
// cells run one after another. A cycle of matrix products and element-wise work is a Recurrence.
// Whatever lies in no cycle is done for all iterations at once.
#pragma once

#include "ir/scan.h"

namespace tindra::transforms {

// The same as ir::scan, which it falls back on.
ir::Values fused_scan(const ir::ScanLayout& layout, const ir::Values& carries,
                      const ir::Values& inputs, const ir::Values& parameters,
                      const ir::Values& results);

}  // namespace tindra::transforms
