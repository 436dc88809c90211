// The difference of two integers that are not known, where it does not depend on them.
#pragma once

#include <optional>

#include "ir/node.h"

namespace tindra::ir {

// `to - from` for two integer scalars, if sums and products with constants show it to be a
// constant, as for `k * i` and `k * (i + 1)`. Types of 32 bits or more are taken not to overflow.
std::optional<int64_t> known_distance(const Value& from, const Value& to);

}  // namespace tindra::ir
