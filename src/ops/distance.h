// The difference of two traced integers, where it does not depend on their values.
#pragma once

#include <optional>

#include "ir/node.h"

namespace tindra {

// `to - from` for two integer scalars, if sums and products with known numbers show what it is, as
// for `k * i` and `k * (i + 1)`. Types of 32 bits or more are taken not to overflow.
std::optional<int64_t> known_distance(const ir::Value& from, const ir::Value& to);

}  // namespace tindra
