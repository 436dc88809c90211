#include "ops/tail_integrals.h"

#include "ops/stirling.h"
#include "tindra/transforms.h"

namespace tindra::special {

LogTails from_one_tail(const Array& is_upper, const Array& log_tail) {
  const Array one = where(log_tail > 0, 0, log_tail), other = log1mexp(one);
  return {where(is_upper, other, one), where(is_upper, one, other)};
}

Array expm1_rest(const Array& u) {
  Array series = ones_like(u);
  for (int k = is_single(u) ? 7 : 12; k > 2; --k) series = 1 + u * series * (1.0 / k);
  return where(abs(u) < 0.2, 0.5 * square(u) * series, expm1(u) - u);
}

Array deviance_of(const Array& k, const Array& excess, const Array& log_ratio) {
  return where(abs(excess) < k / 2, k * expm1_rest(log1p(excess / k)), excess - k * log_ratio);
}

// Stirling's series at q + kStirlingFrom, in which each power's difference has p as a factor.
Array lgamma_rise(const Array& q, const Array& p) {
  const Array far = q + kStirlingFrom, growth = log1p(p / far), r = 1 / far;
  Array rise = p * log(far) + (p - 0.5) * growth - far * expm1_rest(growth), power = r;
  int exponent = 1;
  for (const double weight :
       {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360}) {
    rise = rise + weight * power * expm1(-exponent * growth);
    power = power * square(r);
    exponent += 2;
  }
  for (int k = 0; k < kStirlingFrom; ++k) rise = rise - log1p(p / (q + k));
  return rise;
}

// Writing w as a multiple of exp(v - exp(-v)) makes the integrand vanish so fast both ways in v
// that equal steps sum it to rounding (Takahasi and Mori's double exponential rule).
Array falling_integral(const Array& reach, FunctionRef<Array(const Array& w)> height) {
  const bool single = is_single(reach);
  const double step = single ? 0.2 : 0.1;
  const Array v = positions({single ? 33 : 76}, 0, reach.dtype()) * step - (single ? 3 : 3.7);
  const Array nodes = exp(v - exp(-v)), weights = step * nodes * (1 + exp(-v));
  const Array scale = stop_gradient(reach);
  return scale * sum(weights * height(expand_dims(scale, -1) * nodes), -1);
}

}  // namespace tindra::special
