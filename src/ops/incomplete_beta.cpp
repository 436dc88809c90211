// Each helper here is for the mass below x = 1 - y. The mass above is that with the roles swapped.
#include "tindra/special/incomplete_beta.h"

#include <cmath>
#include <numbers>

#include "ops/stirling.h"
#include "ops/tail_integrals.h"
#include "tindra/special.h"
#include "tindra/transforms.h"

namespace tindra::special {
namespace {

// log(x^a y^b / beta(a, b)). If both are large, the terms that cancel are taken together.
Array log_beta_kernel(const Array& a, const Array& b, const Share& x, const Share& y) {
  const Array excess = x.value * b - y.value * a;
  const Array fall =
      deviance_of(a, excess, x.log + log1p(b / a)) + deviance_of(b, -excess, y.log + log1p(a / b));
  const Array peak = 0.5 * (log(a) - log1p(a / b) - std::log(2 * std::numbers::pi)) +
                     (stirling_rest(a + b) - stirling_rest(a) - stirling_rest(b));
  return where((a >= kStirlingFrom) & (b >= kStirlingFrom), peak - fall,
               a * x.log + b * y.log - betaln(a, b));
}

// The mass over the kernel, for a large `a` and an `x` below the mean. With t = x exp(-w), that is
// the integral of exp(-a w) (1 - odds expm1(-w))^(b - 1) / y.
Array beta_tail_ratio(const Array& a, const Array& b, const Array& x, const Array& y) {
  const Array odds = x / y, reach = 1 / (abs(a - b * odds) + sqrt(b * odds) / sqrt(y));
  const Array r = expand_dims(odds, -1), power = expand_dims(b - 1, -1);
  const Array slope = expand_dims(a, -1) - power * r;
  const auto height = [&](const Array& w) {
    return exp(-slope * w - power * (r * expm1_rest(-w) + expm1_rest(log1p(-r * expm1(-w)))));
  };
  return falling_integral(reach, height) / y;
}

// For an `x` below the mean. The start of a power series makes up for raising a small `a`.
Array log_beta_tail(const Array& a, const Array& b, const Share& x, const Share& y) {
  const Array is_raised = a < kStirlingFrom, raised = where(is_raised, a + kStirlingFrom, a);
  const Array ratio = beta_tail_ratio(raised, b, x.value, y.value);
  Array series = raised * ratio;
  for (int k = static_cast<int>(kStirlingFrom); k > 0; --k)
    series = 1 + series * (x.value * (a + b + (k - 1)) / (a + k));
  return log_beta_kernel(a, b, x, y) + where(is_raised, log(series) - log(a), log(ratio));
}

// Where the mass is so piled up at 0 that most of it may lie below an `x` that is below the mean.
Array is_piled(const Array& a, const Array& b, const Array& x) {
  return (a < 1) & (x * (b + kStirlingFrom) < 1);
}

// For such an `x`. Each term has `a` as a factor, so the other tail keeps its digits.
Array log_beta_series(const Array& a, const Array& b, const Share& x) {
  Array series = zeros_like(a);
  for (int n = is_single(a) ? 11 : 19; n > 0; --n)
    series = (n - b) * x.value * (1.0 / n) * (1 / (a + n) + series);
  return a * x.log + (lgamma_rise(b, a) - lgamma_rise(ones_like(a), a)) + log1p(a * series);
}

}  // namespace

LogTails log_beta_tails(const Array& a, const Array& b, const Share& x, const Share& y) {
  const Array at_zero = is_piled(a, b, x.value), at_one = is_piled(b, a, y.value);
  const Array is_upper = at_one | (~at_zero & (x.value * b > y.value * a));
  const auto pick = [&](const Share& below, const Share& above) {
    return Share{where(is_upper, above.value, below.value), where(is_upper, above.log, below.log)};
  };
  const Array p = where(is_upper, b, a), q = where(is_upper, a, b);
  const Share near = pick(x, y), far = pick(y, x);
  return from_one_tail(is_upper, where(at_zero | at_one, log_beta_series(p, q, near),
                                       log_beta_tail(p, q, near, far)));
}

Array betainc(const Operand& a, const Operand& b, const Operand& x) {
  constexpr Name kName = "betainc";
  const DType dtype = float_type(result_type({a, b, x}));
  static_cast<void>(
      broadcast_shapes(kName, broadcast_shapes(kName, a.shape(), b.shape()), x.shape()));
  const auto wide = [&](const Operand& each) { return wide_floats(convert(kName, each, dtype)); };
  const Array p = wide(a), q = wide(b), t = wide(x);
  const Array inside = exp(log_beta_tails(p, q, {t, log(t)}, {1 - t, log1p(-t)}).lower);
  // At an end, the series' first two terms have the first two slopes.
  const auto start = [](const Array& near, const Array& far, const Array& s) {
    const Array k = stop_gradient(near), m = stop_gradient(far);
    return where(k > 2, 0, pow(s, k) * exp(-betaln(k, m)) * (1 / k + s * (1 - m) / (k + 1)));
  };
  const Array value = where(t == 0, start(p, q, t), where(t == 1, 1 - start(q, p, 1 - t), inside));
  const Array is_defined = (p > 0) & (q > 0) & isfinite(p) & isfinite(q) & (t >= 0) & (t <= 1);
  return astype(where(is_defined, value, kNotANumber), dtype);
}

}  // namespace tindra::special
