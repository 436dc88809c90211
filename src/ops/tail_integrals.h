// The two tails of the gamma and beta distributions, as logarithms that never underflow.
//
// A series or a continued fraction would need more iterations as the parameters grow. One
// quadrature rule serves every argument with no loop, and its derivatives are as smooth as its
// value. Every array here is of float32 or float64.
#pragma once

#include "ops/precision.h"
#include "tindra/special.h"

namespace tindra::special {

struct LogTails {
  Array lower;
  Array upper;
};

// A number in [0, 1] and its logarithm, either of which may be the more precise.
struct Share {
  Array value;
  Array log;
};

// For a finite a > 0 and x >= 0.
LogTails log_gamma_tails(const Array& a, const Array& x, const Array& log_x);
// For finite a, b > 0, at x = 1 - y.
LogTails log_beta_tails(const Array& a, const Array& b, const Share& x, const Share& y);

// Both tails, from the logarithm of the one that `is_upper` names.
LogTails from_one_tail(const Array& is_upper, const Array& log_tail);

// expm1(u) - u, which cancels near 0.
Array expm1_rest(const Array& u);
// k log(k / m) + m - k, from the `excess` of m over k and the logarithm of m / k.
Array deviance_of(const Array& k, const Array& excess, const Array& log_ratio);
// lgamma(q + p) - lgamma(q), precise even relative to a tiny `p`.
Array lgamma_rise(const Array& q, const Array& p);

// The integral over w > 0 of a `height` that falls from about 1, on the scale of `reach`, at least
// as an exponential does. It is given values of w along a new last axis.
Array falling_integral(const Array& reach, FunctionRef<Array(const Array& w)> height);

}  // namespace tindra::special
