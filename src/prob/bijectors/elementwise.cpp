// The bijectors of single numbers.
#include <cmath>
#include <numbers>

#include "prob/bijectors/parts.h"
#include "tindra/nn/functions.h"
#include "tindra/special.h"

namespace tindra::bijectors {
namespace {

void require_invertible(Name name, Name what, const Operand& factor) {
  for (const double value : host_values(factor).value_or(std::vector<double>())) {
    if (value == 0 || !std::isfinite(value))
      fail(name, ": received ", what, " ", value, ", expected a finite number other than 0");
  }
}

Array log_normal_density(const Array& x) { return -0.5 * square(x) - kLogRootTwoPi; }

}  // namespace

Bijector identity() {
  const auto same = [](const Array& x) { return x; };
  return Bijector({.name = "Identity()",
                   .forward = same,
                   .inverse = same,
                   .forward_log_det = no_change,
                   .inverse_log_det = no_change,
                   .increases = everywhere,
                   .is_affine = true});
}

Bijector exp() {
  return Bijector({.name = "Exp()",
                   .forward = [](const Array& x) { return tindra::exp(x); },
                   .inverse = [](const Array& y) { return log(y); },
                   .forward_log_det = [](const Array& x) { return x; },
                   .increases = everywhere});
}

Bijector softplus() {
  const auto log_rise = [](const Array& y) { return log(-expm1(-y)); };
  return Bijector({.name = "Softplus()",
                   .forward = nn::softplus,
                   .inverse = [=](const Array& y) { return y + log_rise(y); },
                   .forward_log_det = nn::log_sigmoid,
                   .inverse_log_det = [=](const Array& y) { return -log_rise(y); },
                   .increases = everywhere});
}

Bijector tanh() {
  return Bijector(
      {.name = "Tanh()",
       .forward = [](const Array& x) { return tindra::tanh(x); },
       .inverse = [](const Array& y) { return atanh(y); },
       .forward_log_det = [](const Array& x) { return log_slope(2 * x) + 2 * std::numbers::ln2; },
       .inverse_log_det = [](const Array& y) { return -(log1p(y) + log1p(-y)); },
       .increases = everywhere});
}

Bijector shift(const Operand& shift) {
  return Bijector({.name = cat("Shift(", brief(shift), ")"),
                   .forward = [=](const Array& x) { return x + as_default_float(shift); },
                   .inverse = [=](const Array& y) { return y - as_default_float(shift); },
                   .forward_log_det = no_change,
                   .inverse_log_det = no_change,
                   .increases = everywhere,
                   .is_affine = true,
                   .parameters = {shift},
                   .batch_shape = shift.shape()});
}

Bijector scale(const Operand& scale) {
  require_invertible("Scale", "scale", scale);
  return Bijector(
      {.name = cat("Scale(", brief(scale), ")"),
       .forward = [=](const Array& x) { return x * as_default_float(scale); },
       .inverse = [=](const Array& y) { return y / as_default_float(scale); },
       .forward_log_det = [=](const Array&) { return log(abs(as_default_float(scale))); },
       .increases = [=] { return scale > 0; },
       .is_affine = true,
       .parameters = {scale},
       .batch_shape = scale.shape()});
}

Bijector power(const Operand& exponent) {
  require_invertible("Power", "exponent", exponent);
  const auto raised = [](const Array& x, const Array& k) { return where(x < 0, kNaN, pow(x, k)); };
  return Bijector(
      {.name = cat("Power(", brief(exponent), ")"),
       .forward = [=](const Array& x) { return raised(x, as_default_float(exponent)); },
       .inverse = [=](const Array& y) { return raised(y, 1 / as_default_float(exponent)); },
       .forward_log_det =
           [=](const Array& x) {
             const Array k = as_default_float(exponent);
             return log(abs(k)) + special::xlogy(k - 1, x);
           },
       .increases = [=] { return exponent > 0; },
       .parameters = {exponent},
       .batch_shape = exponent.shape()});
}

Bijector square() { return power(2); }

Bijector reciprocal() {
  const auto turned = [](const Array& x) { return 1 / x; };
  const auto log_det = [](const Array& x) { return -2 * log(abs(x)); };
  return Bijector({.name = "Reciprocal()",
                   .forward = turned,
                   .inverse = turned,
                   .forward_log_det = log_det,
                   .inverse_log_det = log_det,
                   .increases = [] { return asarray(false); }});
}

Bijector normal_cdf() {
  return Bijector({.name = "NormalCDF()",
                   .forward = special::ndtr,
                   .inverse = special::ndtri,
                   .forward_log_det = log_normal_density,
                   .increases = everywhere});
}

}  // namespace tindra::bijectors
