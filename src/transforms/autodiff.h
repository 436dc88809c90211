// Reverse-mode differentiation. Derivatives are graphs, so they can be differentiated in turn.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// The cotangent of each of `inputs`, given one for each of `outputs`. Null stands for zero, both
// ways. Differentiation stops at the inputs, so none should depend on another.
ir::Values pull_back(const ir::Values& outputs, const ir::Values& cotangents,
                     const ir::Values& inputs);

// `cotangents` with zeros of the type of `primals` in place of nulls.
ir::Values with_zeros(ir::Values cotangents, const ir::Values& primals);

// The sum of two cotangents, either of which may be null.
ir::Value add_cotangents(const ir::Value& a, const ir::Value& b);

}  // namespace tindra::transforms
