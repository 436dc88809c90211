// The derivative of each primitive.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// Where the slopes of tanh and sigmoid come from. Their results give them more cheaply than their
// operands do, but only to within a rounding of 1.
enum class Slopes : std::uint8_t { FromOperands, FromResults };

// The cotangent of one floating-point input of `node`, given its result's, `g`. Null stands for
// zero.
ir::Value derivative(const ir::Value& node, const ir::Value& g, std::size_t input, Slopes slopes);
// The case of an element-wise primitive.
ir::Value elementwise_derivative(const ir::Value& node, const ir::Value& cotangent,
                                 std::size_t input, Slopes slopes);

// The sum of the derivatives of some slices of one array, given each with its cotangent. Slices
// that lie side by side are concatenated, rather than each being padded to the whole.
ir::Value slices_derivative(std::vector<std::pair<ir::Value, ir::Value>> slices);

// The derivatives of a node with several results, for all the `wanted` inputs at once.
ir::Values derivatives(const ir::Value& node, const ir::Values& cotangents,
                       const std::vector<bool>& wanted);

// The case of a Scan.
ir::Values scan_derivatives(const ir::Value& node, const ir::Values& cotangents,
                            const std::vector<bool>& wanted);

}  // namespace tindra::transforms
