// The derivative, the batching and the plain decomposition of ir/convolution.h.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

ir::Value convolution_derivative(const ir::Node& node, const ir::Value& g, std::size_t input);

// As `batch`: each of `stacks` is null if all instances share that operand.
ir::Value batch_convolution(const ir::Node& node, const ir::Values& stacks, int64_t count);

ir::Value decompose_convolution(const ir::Node& node);

// Why the decomposition is as good as a kernel of its own could be, or "".
std::string why_plain_convolution(const ir::Node& node);

}  // namespace tindra::transforms
