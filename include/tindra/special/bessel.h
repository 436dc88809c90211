/// The modified Bessel functions. Integers and bools give the default float.
#pragma once

#include "tindra/ops/arguments.h"

namespace tindra::special {

/// Those of the first kind, of orders 0 and 1.
Array i0(const Array& x);
Array i1(const Array& x);
/// The same times exp(-|x|), which do not overflow.
Array i0e(const Array& x);
Array i1e(const Array& x);

/// That of the first kind times exp(-|x|), with gradients for both arguments. It is NaN unless the
/// `order` is whole, or is above -1 while `x` is not negative.
Array ive(const Operand& order, const Operand& x);
/// That of the second kind times exp(x), with gradients for both. It is NaN for a negative `x`.
Array kve(const Operand& order, const Operand& x);

}  // namespace tindra::special
