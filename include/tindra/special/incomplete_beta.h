/// The incomplete beta function.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra::special {

/// The integral of t^(a - 1) (1 - t)^(b - 1) / beta(a, b) from 0 to `x`, with gradients for all
/// three. It is NaN unless `a` and `b` are finite and positive, and `x` is in [0, 1].
Array betainc(const Operand& a, const Operand& b, const Operand& x);

}  // namespace tindra::special
