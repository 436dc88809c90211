// The families that shift, scale, fold or exponentiate a standard distribution.
#include <cmath>
#include <numbers>

#include "prob/families/standard.h"

namespace tindra::distributions {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

Distribution shifted(Name name, const Standard& standard, const Operand& loc,
                     const Operand& scale) {
  return define(
      {name,
       {{"loc", loc, Range::Real}, {"scale", scale, Range::Scale}},
       [&](const Term& x, const Terms& p) { return standard.log_prob(x - p[0], p[1]); },
       [&](Source& source, const Terms& p) { return p[0] + p[1] * standard.draw(source); }},
      {.tails = [&](const Term& x, const Terms& p) { return standard.tails((x - p[0]) / p[1]); },
       .quantile = [&](const Tails& t,
                       const Terms& p) { return p[0] + p[1] * standard.quantile(t); },
       .mean = [&](const Terms& p) { return p[0] + p[1] * standard.mean; },
       .stddev = [&](const Terms& p) { return p[1] * standard.stddev; },
       .mode = [](const Terms& p) { return p[0]; },
       .entropy = [&](const Terms& p) { return standard.entropy + log(p[1]); }});
}

// What the magnitude of a symmetric distribution needs besides.
struct Magnitude {
  // The chance of a magnitude of at most z, and the inverse. The other tail cannot tell a small
  // one.
  Array (*within)(const Array& z);
  Array (*size_of)(const Array& chance);
  double mean, stddev;
};

Distribution folded(Name name, const Standard& standard, const Magnitude& magnitude,
                    const Operand& scale) {
  const auto tails = [&standard, magnitude](const Term& x, const Terms& p) -> Tails {
    const Term z = x / p[0];
    return from_smaller(log(magnitude.within(z.array())), (standard.tails(z).upper + ln2).array());
  };
  const auto quantile = [&standard, magnitude](const Tails& t, const Terms& p) {
    const Term far = standard.quantile({log1p(-0.5 * exp(t.upper)), t.upper - ln2});
    return p[0] * where(t.upper < t.lower, far, magnitude.size_of(exp(t.lower).array()));
  };
  return define({name,
                 {{"scale", scale, Range::Scale}},
                 [&](const Term& x, const Terms& p) {
                   return unless(x < 0, standard.log_prob(x, p[0], ln2));
                 },
                 [&](Source& source, const Terms& p) { return p[0] * abs(standard.draw(source)); }},
                {.support = {0},
                 .tails = tails,
                 .quantile = quantile,
                 .mean = [=](const Terms& p) { return p[0] * magnitude.mean; },
                 .stddev = [=](const Terms& p) { return p[0] * magnitude.stddev; },
                 .mode = always(0),
                 .entropy = [&](const Terms& p) { return (standard.entropy - ln2) + log(p[0]); }});
}

}  // namespace

Distribution normal(const Operand& loc, const Operand& scale) {
  return shifted("Normal", kNormal, loc, scale);
}
Distribution cauchy(const Operand& loc, const Operand& scale) {
  return shifted("Cauchy", kCauchy, loc, scale);
}
Distribution laplace(const Operand& loc, const Operand& scale) {
  return shifted("Laplace", kLaplace, loc, scale);
}
Distribution gumbel(const Operand& loc, const Operand& scale) {
  return shifted("Gumbel", kGumbel, loc, scale);
}
Distribution logistic(const Operand& loc, const Operand& scale) {
  return shifted("Logistic", kLogistic, loc, scale);
}

Distribution half_normal(const Operand& scale) {
  return folded("HalfNormal", kNormal,
                {[](const Array& z) { return erf(z * (1 / std::numbers::sqrt2)); },
                 [](const Array& chance) { return std::numbers::sqrt2 * erfinv(chance); },
                 std::sqrt(2 / pi), std::sqrt(1 - 2 / pi)},
                scale);
}

Distribution half_cauchy(const Operand& scale) {
  return folded("HalfCauchy", kCauchy,
                {[](const Array& z) { return atan(z) * (2 / pi); },
                 [](const Array& chance) { return tan(chance * (pi / 2)); }, kInfinity, kInfinity},
                scale);
}

Distribution log_normal(const Operand& loc, const Operand& scale) {
  return define(
      {"LogNormal",
       {{"loc", loc, Range::Real}, {"scale", scale, Range::Scale}},
       [](const Term& x, const Terms& p) {
         const Term outside = x <= 0, y = log(kept_inside(outside, x, 1));
         return unless(outside, kNormal.log_prob(y - p[0], p[1]) - y);
       },
       [](Source& source, const Terms& p) { return exp(p[0] + p[1] * source.normal()); }},
      {.support = {0},
       .tails = [](const Term& x, const Terms& p) { return kNormal.tails((log(x) - p[0]) / p[1]); },
       .quantile = [](const Tails& t,
                      const Terms& p) { return exp(p[0] + p[1] * kNormal.quantile(t)); },
       .mean = [](const Terms& p) { return exp(p[0] + 0.5 * p[1] * p[1]); },
       .stddev =
           [](const Terms& p) { return exp(p[0] + p[1] * p[1]) * sqrt(-expm1(-p[1] * p[1])); },
       .mode = [](const Terms& p) { return exp(p[0] - p[1] * p[1]); },
       .entropy = [](const Terms& p) { return kNormal.entropy + p[0] + log(p[1]); }});
}

}  // namespace tindra::distributions
