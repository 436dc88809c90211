// Rewrites that remove work and leave every value as it is.
#pragma once

#include "ir/node.h"

namespace tindra::compiler {

// Merges equal nodes, drops identities, empty arrays and markers for derivatives, and does
// element-wise work before a broadcast rather than after it. It leaves no Custom, but in the bodies
// of loops, which it does not enter.
ir::Values simplify(const ir::Values& results);

}  // namespace tindra::compiler
