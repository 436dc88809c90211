// The derivatives and the plain definitions of ir/linalg.h.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// The cotangent of one input, given one for each result. Null stands for zero, both ways.
ir::Value linalg_derivative(const ir::Value& node, const ir::Values& cotangents, std::size_t input);

// Its results, from loops and simpler primitives.
ir::Values define_linalg(const ir::Value& node);

}  // namespace tindra::transforms
