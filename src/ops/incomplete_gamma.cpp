#include "tindra/special/incomplete_gamma.h"

#include <cmath>
#include <numbers>

#include "ops/stirling.h"
#include "ops/tail_integrals.h"
#include "tindra/special.h"
#include "tindra/transforms.h"

namespace tindra::special {
namespace {

// log(x^a exp(-x) / gamma(a + 1)). For a large `a` the terms that cancel are taken together.
Array log_gamma_kernel(const Array& a, const Array& x, const Array& log_x) {
  const Array ratio = x / a;
  const Array fall = deviance_of(a, x - a, where(ratio > 1e-30, log(ratio), log_x - log(a)));
  return where(a < kStirlingFrom, a * log_x - x - lgamma(a + 1),
               -0.5 * (log(a) + std::log(2 * std::numbers::pi)) - fall - stirling_rest(a));
}

// The mass on one side of `x`, over a times the kernel. With t = x exp(u) that is the integral of
// exp(a u - x expm1(u)). Above x the variable is expm1(u), in which the fall is only exponential.
Array gamma_tail_ratio(const Array& is_upper, const Array& a, const Array& x) {
  const Array upper = expand_dims(is_upper, -1), gap = expand_dims(a - x, -1);
  return falling_integral(1 / (abs(a - x) + sqrt(minimum(a, x))), [&](const Array& w) {
    const Array u = where(upper, log1p(w), -w);
    return exp(gap * u - expand_dims(x, -1) * expm1_rest(u) - where(upper, u, 0));
  });
}

// log P(a, x) for `a` and `x` up to 1. Each term has `a` as a factor, so 1 - P keeps its digits.
Array log_gamma_series(const Array& a, const Array& x, const Array& log_x) {
  Array series = zeros_like(x);
  for (int n = is_single(x) ? 11 : 19; n > 0; --n) series = x * (-1.0 / n) * (1 / (a + n) + series);
  return a * log_x - lgamma_rise(ones_like(a), a) + log1p(a * series);
}

Array incomplete_gamma(Name name, const Operand& a, const Operand& x, bool upper) {
  const auto [shape, limit] = as_floats(name, a, x);
  const DType dtype = wide_floats(limit).dtype();
  const Array is_regular = (shape >= 0) & (limit > 0) & isfinite(shape) & isfinite(limit);
  const Array p = astype(where(is_regular, shape, 1), dtype);
  const Array z = astype(where(is_regular, limit, 1), dtype);
  const LogTails tails = log_gamma_tails(p, z, log(z));

  const Array is_defined = (shape >= 0) & (limit >= 0) & (shape != limit);
  const Array end = where(is_defined, astype(limit > shape, dtype), kNotANumber);
  // Near 0 the function is x^a (1 - a x / (a + 1)) / gamma(a + 1), which has its first two slopes.
  const Array k = astype(stop_gradient(shape), dtype), t = astype(limit, dtype);
  const Array start = pow(t, k) * exp(-lgamma(k + 1)) * (1 - t * (k / (k + 1)));
  const Array at_edge = where((t == 0) & (k > 0) & (k <= 2), start, end);
  return astype(
      where(is_regular, exp(upper ? tails.upper : tails.lower), upper ? 1 - at_edge : at_edge),
      limit.dtype());
}

}  // namespace

LogTails log_gamma_tails(const Array& a, const Array& x, const Array& log_x) {
  const Array is_upper = (x > a) & (x > 1), is_raised = ~is_upper & (a < kStirlingFrom);
  // Below `x` the quadrature needs a large `a`. The start of P's power series makes up the rest.
  const Array raised = where(is_raised, a + kStirlingFrom, a);
  const Array integral = gamma_tail_ratio(is_upper, raised, x);
  Array series = raised * integral;
  for (int k = static_cast<int>(kStirlingFrom); k > 0; --k) series = 1 + series * x / (a + k);
  const Array log_tail =
      log_gamma_kernel(a, x, log_x) + where(is_raised, log(series), log(a) + log(integral));
  return from_one_tail(is_upper,
                       where((a < 1) & (x <= 1), log_gamma_series(a, x, log_x), log_tail));
}

Array gammainc(const Operand& a, const Operand& x) {
  return incomplete_gamma("gammainc", a, x, false);
}
Array gammaincc(const Operand& a, const Operand& x) {
  return incomplete_gamma("gammaincc", a, x, true);
}

}  // namespace tindra::special
