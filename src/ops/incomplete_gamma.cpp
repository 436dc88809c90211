// A series or a continued fraction would need more iterations as `a` grows. One quadrature rule
// serves every argument with no loop, and its derivatives are as smooth as its value.
#include "tindra/special/incomplete_gamma.h"

#include <numbers>

#include "ops/precision.h"
#include "ops/stirling.h"
#include "tindra/special.h"
#include "tindra/transforms.h"

namespace tindra::special {
namespace {

// expm1(u) - u, which cancels near 0.
Array expm1_rest(const Array& u) {
  Array series = ones_like(u);
  for (int k = is_single(u) ? 7 : 12; k > 2; --k) series = 1 + u * series * (1.0 / k);
  return where(abs(u) < 0.2, 0.5 * square(u) * series, expm1(u) - u);
}

// x^a exp(-x) / gamma(a). For a large `a` the terms that cancel are taken together.
Array gamma_kernel(const Array& a, const Array& x) {
  const Array is_near = abs(x - a) < a / 2;
  const Array fall = where(is_near, a * expm1_rest(log1p((x - a) / a)), (x - a) - a * log(x / a));
  return where(a < kStirlingFrom, a * exp(a * log(x) - x - lgamma(a + 1)),
               sqrt(a / (2 * std::numbers::pi)) * exp(-fall - stirling_rest(a)));
}

// For a large `a`, or an `x` well above it. With t = x exp(u), the mass on the side of `x` away
// from the mode is the kernel times the integral of exp(a u - x expm1(u)), which falls from 1.
// Writing u as a multiple of exp(v - exp(-v)) makes it vanish so fast both ways in v that equal
// steps sum it to rounding.
Array gammainc_of_large(const Array& a, const Array& x) {
  const bool is_double = x.dtype() == DType::Float64;
  const double step = is_double ? 0.1 : 0.2;
  const Array v = positions({is_double ? 76 : 33}, 0, x.dtype()) * step - (is_double ? 3.7 : 3);
  const Array nodes = exp(v - exp(-v)), weights = step * nodes * (1 + exp(-v));

  const Array is_upper = x > a;
  const Array reach = stop_gradient(1 / (abs(a - x) + sqrt(x)));
  const Array u = expand_dims(where(is_upper, reach, -reach), -1) * nodes;
  const Array heights = exp(expand_dims(a - x, -1) * u - expand_dims(x, -1) * expm1_rest(u));
  const Array tail = gamma_kernel(a, x) * reach * sum(weights * heights, -1);
  return where(is_upper, 1 - tail, tail);
}

// P(a, x) - P(a + kStirlingFrom, x), which is the start of P's power series.
Array gammainc_first_terms(const Array& a, const Array& x) {
  Array series = ones_like(x);
  for (int k = static_cast<int>(kStirlingFrom) - 1; k > 0; --k) series = 1 + series * x / (a + k);
  return series * exp(a * log(x) - x - lgamma(a + 1));
}

}  // namespace

Array gammainc(const Operand& a, const Operand& x) {
  const auto [shape, limit] = as_floats("gammainc", a, x);
  const DType dtype = wide_floats(limit).dtype();
  const Array is_regular = (shape >= 0) & (limit > 0) & isfinite(shape) & isfinite(limit);
  const Array p = astype(where(is_regular, shape, 1), dtype);
  const Array z = astype(where(is_regular, limit, 1), dtype);
  const Array is_small = (p < kStirlingFrom) & (z < p + 4);
  const Array first = where(is_small, gammainc_first_terms(p, z), 0);
  const Array value = first + gammainc_of_large(where(is_small, p + kStirlingFrom, p), z);

  const Array is_defined = (shape >= 0) & (limit >= 0) & (shape != limit);
  const Array end = where(is_defined, astype(limit > shape, dtype), kNotANumber);
  // Near 0 the function is x^a (1 - a x / (a + 1)) / gamma(a + 1), which has its first two slopes.
  const Array k = astype(stop_gradient(shape), dtype), t = astype(limit, dtype);
  const Array start = pow(t, k) * exp(-lgamma(k + 1)) * (1 - t * (k / (k + 1)));
  const Array at_edge = where((t == 0) & (k > 0) & (k <= 2), start, end);
  return astype(where(is_regular, where(value > 1, 1, value), at_edge), limit.dtype());
}

}  // namespace tindra::special
