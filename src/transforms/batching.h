// Doing one primitive many times at once, along a new first axis.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// Whether `batch` has a rule for it. Loops have none.
bool can_batch(ir::Op op);

// `count` instances of `node`. Each of `stacks` is that many of the node's input, or null if all
// instances share it.
ir::Value batch(const ir::Node& node, const ir::Values& stacks, int64_t count);

// `count` copies of `x`.
ir::Value repeated(const ir::Value& x, int64_t count);

}  // namespace tindra::transforms
