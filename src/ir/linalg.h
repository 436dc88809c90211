// The primitives of dense linear algebra.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// Throws unless a node for which `is_linalg` holds is well formed.
void verify_linalg(const Node& node);

}  // namespace tindra::ir
