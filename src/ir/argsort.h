// The sorting primitive.
#pragma once

#include <optional>

#include "ir/node.h"

namespace tindra::ir {

// The int64 positions that put `x`, of any type, in ascending order along `axis`. Equal elements
// keep their order, NaN comes last, and the two zeros are equal. With `count`, only so many of the
// last are given. The node itself takes (outer, length, inner) to (outer, count, inner).
Value argsort(const Value& x, std::size_t axis, std::optional<int64_t> count = {});

}  // namespace tindra::ir
