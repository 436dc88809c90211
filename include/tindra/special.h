/// Special functions, on each element. Integers and bools give the default float.
#pragma once

#include "tindra/ops/elementwise.h"
#include "tindra/ops/reductions.h"
#include "tindra/special/bessel.h"

namespace tindra::special {

using tindra::erf;
using tindra::erfc;
using tindra::logsumexp;

/// exp(x^2) erfc(x), which does not underflow.
Array erfcx(const Array& x);

/// The gamma function. It is infinite at 0, and NaN at -1, -2, ...
Array gamma(const Array& x);
/// log |gamma(x)|. It is infinite at 0, -1, -2, ...
Array lgamma(const Array& x);
/// The derivative of `lgamma`.
Array digamma(const Array& x);
/// Derivative number `n` of `digamma`, for a whole `n` from 0 to 1000. Any other throws if it is a
/// number, and gives NaN in an array.
Array polygamma(const Operand& n, const Operand& x);
/// log |beta(a, b)|, without the cancellation that three `lgamma`s have when one is large.
Array betaln(const Operand& a, const Operand& b);

/// The standard normal distribution function.
Array ndtr(const Array& x);
/// Its logarithm. The value and the gradient are accurate however far `x` is in either tail.
Array log_ndtr(const Array& x);
/// The inverse of `ndtr`.
Array ndtri(const Array& p);

/// x log(y) and x log(1 + y), which are 0 where `x` is 0 and `y` is not NaN.
Array xlogy(const Operand& x, const Operand& y);
Array xlog1py(const Operand& x, const Operand& y);

/// log(p / (1 - p)).
Array logit(const Array& p);
/// Its inverse, 1 / (1 + exp(-x)).
Array expit(const Array& x);
/// log(1 - exp(x)), for `x` of at most 0.
Array log1mexp(const Array& x);

}  // namespace tindra::special
