// Attention to keys and values that a model has repeated for each head of a group.
#pragma once

#include "ir/node.h"

namespace tindra::compiler {

// Has each such Attention read the heads that were repeated, so that no copy is made. It takes
// simplified results, and returns the same nodes if it finds nothing to do.
ir::Values with_grouped_heads(const ir::Values& results);

}  // namespace tindra::compiler
