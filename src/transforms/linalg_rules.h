// The derivatives, the batching and the plain decompositions of ir/linalg.h.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// The cotangent of one input, given one for each result. Null stands for zero, both ways.
ir::Value linalg_derivative(const ir::Value& node, const ir::Values& cotangents, std::size_t input);

// A TriangularSolve for a stack of right-hand sides, which become more columns of the same
// problems.
ir::Value solve_for_all(const ir::Node& solve, const ir::Value& stack);

// Its results, from loops and simpler primitives.
ir::Values decompose_linalg(const ir::Value& node);

}  // namespace tindra::transforms
