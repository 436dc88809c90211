// The derivatives, the batching and the plain decompositions of ir/attention.h.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// For each operand. Null stands for zero, both ways.
ir::Values attention_derivatives(const ir::Value& node, const ir::Values& cotangents,
                                 const std::vector<bool>& wanted);

// The results for a stack of each operand, but those of `shared`, which are as the node has them.
ir::Values batch_attention(const ir::Node& node, ir::Values operands,
                           const std::vector<bool>& shared, int64_t count);

// Matrix products around a softmax. Where the scores would be many, it loops over the queries.
ir::Values decompose_attention(const ir::Node& node);

}  // namespace tindra::transforms
