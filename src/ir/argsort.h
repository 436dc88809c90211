// The sorting primitive.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// The int64 positions that put `x`, of any type, in ascending order along `axis`. Equal elements
// keep their order, NaN comes last, and the two zeros are equal. The node itself
// takes (outer, length, inner) to the same shape, along axis 1.
Value argsort(const Value& x, std::size_t axis);

}  // namespace tindra::ir
