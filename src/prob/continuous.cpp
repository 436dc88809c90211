// The distributions of one real number. Each formula gathers what depends only on the parameters,
// which are often smaller than the value.
#include <cmath>
#include <numbers>

#include "ops/support.h"
#include "prob/definition.h"
#include "prob/gammas.h"

namespace tindra::distributions {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

// A standard distribution on the line. Its log density is `constant` less `fall(stretch * z)`.
struct Standard {
  double constant;
  double stretch;
  Term (*fall)(const Term& z);
  Term (*draw)(Source& source);

  [[nodiscard]] Term log_prob(const Term& distance, const Term& scale, double log_gain = 0) const {
    return (constant + log_gain - log(scale)) - fall(distance * (stretch / scale));
  }
};

constexpr Standard kNormal{-kLogRootTwoPi, 1 / std::numbers::sqrt2,
                           [](const Term& z) { return z * z; },
                           [](Source& source) { return source.normal(); }};

constexpr Standard kCauchy{-kLogPi, 1, [](const Term& z) { return log1p_square(z); },
                           [](Source& source) -> Term {
                             // Half a turn would end on a rounded pi, where the sign may be wrong.
                             const Term size = 1 / tan((pi / 2 * source.uniform()).array());
                             return where(source.uniform() < 0.5, -size, size);
                           }};

constexpr Standard kLaplace{-ln2, 1, [](const Term& z) { return abs(z); },
                            [](Source& source) {
                              const Term first = log(source.uniform());
                              return first - log(source.uniform());
                            }};

constexpr Standard kGumbel{0, 1,
                           [](const Term& z) { return where(z < -1e3, kInfinity, z + exp(-z)); },
                           [](Source& source) { return -log(source.exponential()); }};

Distribution shifted(Name name, const Standard& standard, const Operand& loc,
                     const Operand& scale) {
  return define(
      {name,
       {{"loc", loc, Range::Real}, {"scale", scale, Range::Scale}},
       [=](const Term& x, const Terms& p) { return standard.log_prob(x - p[0], p[1]); },
       [=](Source& source, const Terms& p) { return p[0] + p[1] * standard.draw(source); }});
}

Distribution folded(Name name, const Standard& standard, const Operand& scale) {
  return define(
      {name,
       {{"scale", scale, Range::Scale}},
       [=](const Term& x, const Terms& p) {
         return unless(x < 0, standard.log_prob(x, p[0], ln2));
       },
       [=](Source& source, const Terms& p) { return p[0] * abs(standard.draw(source)); }});
}

// Bounds that broadcast against each other are left to give NaN.
void check_bounds(const Operand& low, const Operand& high) {
  const auto lows = host_values(low), highs = host_values(high);
  if (!lows || !highs || lows->empty() || highs->empty()) return;
  if (lows->size() > 1 && highs->size() > 1 && low.shape() != high.shape()) return;
  for (std::size_t i = 0; i < std::max(lows->size(), highs->size()); ++i) {
    const double from = (*lows)[i % lows->size()], to = (*highs)[i % highs->size()];
    if (!(from < to) || std::isinf(to - from)) {
      fail("Uniform: received low ", from, " and high ", to, ", expected finite low < high");
    }
  }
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
Distribution half_normal(const Operand& scale) { return folded("HalfNormal", kNormal, scale); }
Distribution half_cauchy(const Operand& scale) { return folded("HalfCauchy", kCauchy, scale); }

Distribution student_t(const Operand& df, const Operand& loc, const Operand& scale) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    const Term half = 0.5 * p[0], power = half + 0.5;
    const Term constant = log_rising_excess(half, 0.5) - kLogRootTwoPi;
    const Term z = (x - p[1]) * (1 / (sqrt(p[0]) * p[2]));
    return (constant - log(p[2])) - power * log1p_square(z);
  };
  const auto sample = [](Source& source, const Terms& p) {
    const GammaDraw g = draw_gamma(source, 0.5 * p[0]);
    return p[1] + p[2] * source.normal() * sqrt(0.5 * p[0] / g.factor) * exp(-0.5 * g.exponent);
  };
  return define(
      {"StudentT",
       {{"df", df, Range::Scale}, {"loc", loc, Range::Real}, {"scale", scale, Range::Scale}},
       log_prob,
       sample});
}

Distribution log_normal(const Operand& loc, const Operand& scale) {
  return define(
      {"LogNormal",
       {{"loc", loc, Range::Real}, {"scale", scale, Range::Scale}},
       [](const Term& x, const Terms& p) {
         const Term outside = x <= 0, y = log(kept_inside(outside, x, 1));
         return unless(outside, kNormal.log_prob(y - p[0], p[1]) - y);
       },
       [](Source& source, const Terms& p) { return exp(p[0] + p[1] * source.normal()); }});
}

Distribution exponential(const Operand& rate) {
  return define({"Exponential",
                 {{"rate", rate, Range::Scale}},
                 [](const Term& x, const Terms& p) { return unless(x < 0, log(p[0]) - p[0] * x); },
                 [](Source& source, const Terms& p) { return -log(source.uniform()) / p[0]; }});
}

Distribution gamma(const Operand& concentration, const Operand& rate) {
  return define(
      {"Gamma",
       {{"concentration", concentration, Range::Positive}, {"rate", rate, Range::Scale}},
       [](const Term& x, const Terms& p) {
         const Term outside = (x < 0) | equals(x, kInfinity), y = kept_inside(outside, x, 1);
         return unless(outside, unless_impossible(x <= 0, log_gamma_density(y, p[0], p[1])));
       },
       [](Source& source, const Terms& p) {
         return above_zero(draw_gamma(source, p[0]).over(p[1]));
       }});
}

Distribution inverse_gamma(const Operand& concentration, const Operand& scale) {
  return define(
      {"InverseGamma",
       {{"concentration", concentration, Range::Positive}, {"scale", scale, Range::Scale}},
       [](const Term& x, const Terms& p) {
         const Term outside = x <= 0, y = kept_inside(outside, x, 1);
         const auto of_reciprocal = [&] {
           return log_gamma_density(1 / y, p[0], p[1]) - 2 * log(y);
         };
         const auto plain = [&] {
           return (p[0] * log(p[1]) - lgamma(p[0])) - (p[0] + 1) * log(y) - p[1] / y;
         };
         return unless(outside, either(is_large(p[0]), of_reciprocal, plain));
       },
       [](Source& source, const Terms& p) {
         return 1 / above_zero(draw_gamma(source, p[0]).over(p[1]));
       }});
}

Distribution beta(const Operand& a, const Operand& b) {
  const auto log_prob = [](const Term& x, const Terms& p) {
    const Term outside = (x < 0) | (x > 1), y = kept_inside(outside, x, 0.5);
    const Term total = p[0] + p[1];
    const Term inside = (is_large(p[0]) | is_large(p[1])).is(0)
                            ? lgamma(total) - lgamma(p[0]) - lgamma(p[1]) + xlogy(p[0] - 1, y) +
                                  xlog1my(p[1] - 1, y)
                            : log_share_constant(total) + log_gamma_density(y, p[0], total) +
                                  log_gamma_density(1 - y, p[1], total);
    return unless(outside, unless_impossible((x <= 0) | (x >= 1), inside));
  };
  const auto sample = [](Source& source, const Terms& p) {
    const GammaDraw first = draw_gamma(source, p[0]), second = draw_gamma(source, p[1]);
    const Term log_odds = log(first.factor / second.factor) + (first.exponent - second.exponent);
    // From the near end, as a device may approximate the sigmoid's last bit.
    const Term near = sigmoid(-abs(log_odds));
    return where(log_odds < 0, above_zero(near), below_one(1 - near));
  };
  return define({"Beta", {{"a", a, Range::Positive}, {"b", b, Range::Positive}}, log_prob, sample});
}

Distribution uniform(const Operand& low, const Operand& high) {
  check_bounds(low, high);
  // The whole width may overflow.
  const auto radius = [](const Terms& p) {
    return where(p[1] <= p[0], kNaN, 0.5 * p[1] - 0.5 * p[0]);
  };
  return define({"Uniform",
                 {{"low", low, Range::Real}, {"high", high, Range::Real}},
                 [=](const Term& x, const Terms& p) {
                   // Every value is outside bounds that are out of order, and they give NaN.
                   return unless(((x < p[0]) | (x > p[1])) & (p[0] < p[1]),
                                 where(equals(x, x), -(log(radius(p)) + ln2), kNaN));
                 },
                 [=](Source& source, const Terms& p) {
                   const Term x = 2 * (0.5 * p[0] + radius(p) * source.uniform());
                   return where(x > p[1], p[1], x);
                 }});
}

}  // namespace tindra::distributions
