/// The incomplete gamma functions.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra::special {

/// The integral of t^(a - 1) exp(-t) / gamma(a) from 0 to `x`, with gradients for both. It is NaN
/// if either is negative, or if both are 0 or infinite.
Array gammainc(const Operand& a, const Operand& x);
/// 1 - gammainc(a, x), which stays precise where that is near 1.
Array gammaincc(const Operand& a, const Operand& x);

}  // namespace tindra::special
