// As in functions.cpp, each branch gets an argument that is safe for it.
#include "tindra/special.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "array/ops/stirling.h"
#include "array/ops/support.h"

namespace tindra::special {

using ir::Op;
using std::numbers::sqrt2;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// `y`, or `neutral` where `x` is 0 and a logarithm that starts at `pole` is not finite. Elsewhere
// the product needs no help, and keeps its derivative with respect to `x`.
Array tamed(const Array& x, const Array& y, double pole, double neutral) {
  return where((x == 0) & ((y <= pole) | (y == kInfinity)), neutral, y);
}

}  // namespace

Array lgamma(const Array& x) { return primitive(Op::Lgamma, to_float(x)); }
Array digamma(const Array& x) { return primitive(Op::Digamma, to_float(x)); }

Array polygamma(const Operand& n, const Operand& x) {
  if (const auto order = number_of(n);
      order && !(*order >= 0 && *order <= 1000 && *order == std::floor(*order))) {
    fail("polygamma: received n = ", *order, ", expected a whole number from 0 to 1000");
  }
  const auto [order, at] = as_floats("polygamma", n, x);
  return array_of(ir::binary(Op::Polygamma, node_of(order), node_of(at)));
}

Array betaln(const Operand& a, const Operand& b) {
  const auto [x, y] = as_floats("betaln", a, b);
  if (is_half(x.dtype())) return astype(betaln(wide_floats(x), wide_floats(y)), x.dtype());
  const Array low = where(x < y, x, y), high = where(x < y, y, x);
  const Array large = (high >= kStirlingFrom) & (low > 0);
  const Array p = where(large, low, 1), q = where(large, high, kStirlingFrom);
  const Array by_series =
      p * (1 - log(p + q)) - (q - 0.5) * log1p(p / q) + (stirling_rest(q) - stirling_rest(p + q));
  const Array result = lgamma(low) + where(large, by_series, lgamma(high) - lgamma(low + high));
  return where(large & (high == kInfinity), -kInfinity, result);
}

Array ndtr(const Array& x) {
  if (is_half(x.dtype())) return astype(ndtr(wide_floats(x)), x.dtype());
  return 0.5 * erfc(to_float(x) * (-1 / sqrt2));
}

Array log_ndtr(const Array& x) {
  if (is_half(x.dtype())) return astype(log_ndtr(wide_floats(x)), x.dtype());
  const Array real = to_float(x);
  // The series takes over while the square of the tail's mass, which a second derivative divides
  // by, is still in range.
  const bool single = real.dtype() == DType::Float32;
  const Array far = real<(single ? -7 : -20), upper = real> 0;
  const Array tail = ndtr(where(far, 0, where(upper, -real, real)));
  const Array near = where(upper, log1p(-tail), log(where(upper, 1, tail)));

  const Array distance = where(far, -real, 1);
  const Array s = square(1 / distance);
  Array series = ones_like(s);
  for (int odd = single ? 11 : 15; odd > 1; odd -= 2) series = 1 - odd * s * series;
  const Array asymptotic = -0.5 * distance * distance - log(distance) -
                           0.5 * std::log(2 * std::numbers::pi) + log1p(where(far, -s * series, 0));
  return where(far, asymptotic, near);
}

Array ndtri(const Array& p) {
  if (is_half(p.dtype())) return astype(ndtri(wide_floats(p)), p.dtype());
  const Array real = to_float(p);
  return sqrt2 * inverse_erf(2 * real - 1, 2 * where(real < 0.5, real, 1 - real));
}

Array xlogy(const Operand& x, const Operand& y) {
  const auto [factor, argument] = as_floats("xlogy", x, y);
  return factor * log(tamed(factor, argument, 0, 1));
}

Array xlog1py(const Operand& x, const Operand& y) {
  const auto [factor, argument] = as_floats("xlog1py", x, y);
  return factor * log1p(tamed(factor, argument, -1, 0));
}

// The odds less 1 are exact enough from a quarter up, and keep the result's precision near a half.
Array logit(const Array& p) {
  if (is_half(p.dtype())) return astype(logit(wide_floats(p)), p.dtype());
  const Array real = to_float(p);
  const Array small = real < 0.25;
  return where(small, log(real / (1 - real)), log1p(where(small, 0, (2 * real - 1) / (1 - real))));
}

Array expit(const Array& x) { return primitive(Op::Sigmoid, to_float(x)); }

}  // namespace tindra::special
