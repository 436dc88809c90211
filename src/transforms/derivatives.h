// The derivative of each primitive.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// The cotangent of one floating-point input of `node`, given its result's. Null stands for zero.
ir::Value derivative(const ir::Value& node, const ir::Value& cotangent, std::size_t input);

// The same for a node with several results, and all the `wanted` inputs at once.
ir::Values derivatives(const ir::Value& node, const ir::Values& cotangents,
                       const std::vector<bool>& wanted);

// The case of a Scan.
ir::Values scan_derivatives(const ir::Value& node, const ir::Values& cotangents,
                            const std::vector<bool>& wanted);

}  // namespace tindra::transforms
