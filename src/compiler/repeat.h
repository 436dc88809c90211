// Turns a Scan or a While into a Repeat: a loop whose body only updates buffers in place.
//
// A Repeat's attributes are its number of turns and of carries. Its operands are the carries'
// initial values and then what the body only reads. Its results are the carries and then the
// stacked outputs. The body takes the operands and then the stacked outputs; it returns the new
// carries and a WriteRow(stack, index, row) for each output.
#pragma once

#include "ir/node.h"

namespace tindra::compiler {

// The turns of a Repeat that goes on while its first carry, a scalar bool, holds.
constexpr int64_t kUnbounded = -1;

ir::Values lower_loops(const ir::Values& results);

// Whether `node` is or holds such a loop, or a Callback: what may throw halfway through a run.
bool may_not_end(const ir::Node& node);

}  // namespace tindra::compiler
