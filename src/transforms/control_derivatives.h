// The derivatives of While and Custom, with the arguments and the result of `derivatives`.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

ir::Values custom_derivatives(const ir::Value& node, const ir::Values& cotangents,
                              const std::vector<bool>& wanted);

// Throws, unless it is for `push_forward`.
ir::Values while_derivatives(const ir::Value& node, const ir::Values& cotangents,
                             const std::vector<bool>& wanted);

// For each operand of a loop, whether it has a derivative: it is `wanted`, or is a carry that some
// turn makes depend on one that has.
std::vector<bool> active_operands(const ir::Graph& body, std::size_t carries,
                                  std::vector<bool> wanted);

}  // namespace tindra::transforms
