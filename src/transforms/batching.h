// Doing a computation many times at once, along a new first axis.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// `count` instances of `results`, in which each of `inputs` is replaced by the rows of its stack.
// What depends on none of them is computed once. No input should depend on another.
ir::Values batch_all(const ir::Values& results, const ir::Values& inputs, const ir::Values& stacks,
                     int64_t count);

// Whether `batch` has a rule for it. Primitives with several results have theirs in `batch_all`.
bool can_batch(ir::Op op);

// `count` instances of `node`. Each of `stacks` is that many of the node's input, or null if all
// instances share it.
ir::Value batch(const ir::Node& node, const ir::Values& stacks, int64_t count);

// `count` copies of `x`.
ir::Value repeated(const ir::Value& x, int64_t count);

// `x` with its first two axes as one, and with the two swapped.
ir::Value merge_leading(const ir::Value& x);
ir::Value swap_leading(const ir::Value& x);

}  // namespace tindra::transforms
