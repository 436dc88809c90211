#pragma once

#include "tindra/ops/arguments.h"

namespace tindra::random {

// The point of the standard normal distribution between `from` and `to` that has the `share` of
// their mass on its side away from 0. `reach` bounds the interval's distance from 0.
Array truncated_quantile(const Array& share, const Array& from, const Array& to, double reach);

}  // namespace tindra::random
