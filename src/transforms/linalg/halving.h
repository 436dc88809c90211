// Large factorisations and solves as small ones and matrix products, by halving over and over.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// The results of a Cholesky, a TriangularSolve or an Lu, from nodes of its kind whose matrices have
// at most `most` columns, and from solves of any size.
ir::Values in_halves(const ir::Node& node, int64_t most);

}  // namespace tindra::transforms
