/// The incomplete gamma function.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra::special {

/// The integral of t^(a - 1) exp(-t) / gamma(a) from 0 to `x`, with gradients for both. It is NaN
/// if either is negative, or if both are 0 or infinite.
Array gammainc(const Operand& a, const Operand& x);

}  // namespace tindra::special
