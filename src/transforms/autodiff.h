// Reverse-mode differentiation. Derivatives are graphs, so they can be differentiated in turn.
#pragma once

#include "ir/node.h"
#include "transforms/derivatives.h"

namespace tindra::transforms {

// The cotangent of each of `inputs`, given one for each of `outputs`. Null stands for zero, both
// ways. Differentiation stops at the inputs, so none should depend on another.
ir::Values pull_back(const ir::Values& outputs, const ir::Values& cotangents,
                     const ir::Values& inputs, Slopes slopes = Slopes::FromOperands);

// The tangent of each of `outputs`, given one for each of `inputs`. None is null.
ir::Values push_forward(const ir::Values& outputs, const ir::Values& inputs,
                        const ir::Values& tangents);
// Whether the pull-back under way is one that `push_forward` makes only to transpose it.
bool is_pushing_forward();

// For each of `outputs`, whether a derivative with respect to `inputs` may reach it.
std::vector<bool> are_active(const ir::Values& outputs, const ir::Values& inputs);

// `cotangents` with zeros of the type of `primals` in place of nulls.
ir::Values with_zeros(ir::Values cotangents, const ir::Values& primals);

// The sum of two cotangents, either of which may be null.
ir::Value add_cotangents(const ir::Value& a, const ir::Value& b);

}  // namespace tindra::transforms
