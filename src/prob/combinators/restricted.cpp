// The two ways to keep a distribution between bounds: truncation and censoring.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "prob/combinators/quadrature.h"
#include "prob/methods.h"
#include "tindra/nn/functions.h"

namespace tindra::distributions {
namespace {

// log(exp(a) - exp(b)), which is -inf unless a > b.
Array log_difference(const Array& a, const Array& b) {
  return where(a <= b, -kInfinity, where(b == -kInfinity, a, a + special::log1mexp(b - a)));
}

// Below this share of a tail, the difference of two tails has lost many of its digits.
constexpr double kLogNarrow = -3;

struct Restriction {
  Distribution base;
  Operand low, high;
  bool of_integers;

  [[nodiscard]] bool has_low() const { return number_of(low) != -kInfinity; }
  [[nodiscard]] bool has_high() const { return number_of(high) != kInfinity; }
  [[nodiscard]] Array first() const {
    return of_integers ? ceil(as_default_float(low)) : as_default_float(low);
  }
  [[nodiscard]] Array last() const {
    return of_integers ? floor(as_default_float(high)) : as_default_float(high);
  }
  [[nodiscard]] Array is_outside(const Array& x) const { return (x < first()) | (x > last()); }
  // `x`, or NaN where the bounds are out of order.
  [[nodiscard]] Array checked(const Array& x) const {
    if (!has_low() || !has_high() || (!low.array() && !high.array())) return x;
    return where(as_default_float(low) < as_default_float(high), x, kNaN);
  }

  [[nodiscard]] LogTails tails(const Array& x) const {
    return {base.log_cdf(x), base.log_survival(x)};
  }
  // The point just before one, so that its upper tail includes it.
  [[nodiscard]] Array before(const Array& x) const { return of_integers ? x - 1 : x; }

  // From the side on which the two points' tails are the smaller.
  [[nodiscard]] Array log_mass_between(const Array& a, const Array& b) const {
    const LogTails from = tails(a), to = tails(b);
    const Array is_lower = to.lower < from.upper, tail = where(is_lower, to.lower, from.upper);
    Array difference = log_difference(tail, where(is_lower, from.lower, to.upper));
    if (of_integers || !has_density()) return difference;
    // Gauss's rule keeps those digits if the density is smooth there. It is taken to be, if the two
    // agree as far as the difference can tell.
    const Array half = (b - a) / 2, offset = half * std::numbers::inv_sqrt3;
    const Array integral =
        log(half) + logaddexp(base.log_prob(a + half - offset), base.log_prob(a + half + offset));
    const Array rounding = (is_single(tail) ? 4 * FLT_EPSILON : 4 * DBL_EPSILON) * (1 - tail);
    const Array agrees = abs(exp(integral - tail) - exp(difference - tail)) <= rounding;
    return where(agrees & (half > 0) & (difference - tail < kLogNarrow), integral, difference);
  }
  [[nodiscard]] bool has_density() const {
    return base.definition().log_prob || base.definition().log_prob_anywhere;
  }

  // The log masses from the lower bound up to `x`, from above `x` to the upper bound, and of both.
  [[nodiscard]] Array log_mass_to(const Array& x) const {
    return has_low() ? log_mass_between(before(first()), x) : base.log_cdf(x);
  }
  [[nodiscard]] Array log_mass_past(const Array& x) const {
    return has_high() ? log_mass_between(x, last()) : base.log_survival(x);
  }
  [[nodiscard]] Array log_mass() const {
    return checked(has_low() ? log_mass_past(before(first())) : log_mass_to(last()));
  }

  [[nodiscard]] Array quantile(const Array& lower, const Array& upper) const {
    const Array mass = log_mass();
    const Array below = base.log_cdf(before(first())), above = base.log_survival(last());
    Array x = base.quantile_of_logs(logaddexp(below, lower + mass), logaddexp(above, upper + mass));
    if (!of_integers && has_density() && has_low() && has_high()) {
      // Between close bounds it has few digits too, which one of Newton's steps restores.
      const Array near = clipped(x), density = base.log_prob(near);
      const Array move = exp(lower + mass - density) - exp(log_mass_to(near) - density);
      const Array is_narrow = (mass - minimum(below, above) < kLogNarrow) & isfinite(move);
      x = refined(x, where(is_narrow, clipped(near + move), x));
    }
    return where(mass > -kInfinity, x, kNaN);
  }

  [[nodiscard]] Quadrature quadrature() const {
    const Shape batch = definition("").batch_shape;
    return {base, broadcast_to(first(), batch), broadcast_to(checked(last()), batch)};
  }

  // The part of the base's support that lies between the bounds.
  [[nodiscard]] Support overlap() const {
    const Support inner = base.support();
    const auto tighter = [&](const Operand& own, const Operand& bound, bool upper) -> Operand {
      const auto a = number_of(own), b = number_of(bound);
      if (a && b) {
        const double rounded = !of_integers ? *b : upper ? std::floor(*b) : std::ceil(*b);
        return upper ? std::min(*a, rounded) : std::max(*a, rounded);
      }
      const Array edge = upper ? last() : first(), limit = as_default_float(own);
      return where(upper ? limit < edge : limit > edge, limit, edge);
    };
    return {tighter(inner.low, low, false), tighter(inner.high, high, true), inner.kind};
  }

  [[nodiscard]] Array clipped(const Array& x) const {
    return checked(where(x < first(), first(), where(x > last(), last(), x)));
  }

  [[nodiscard]] Definition definition(Name name) const {
    return {.name = std::string(name),
            .parameters = {{"low", low}, {"high", high}},
            .batch_shape = broadcast_shapes(name, base.batch_shape(),
                                            broadcast_shapes(name, low.shape(), high.shape())),
            .parts = {base}};
  }
};

Restriction restriction(Name name, const Distribution& base, const Operand& low,
                        const Operand& high) {
  const Kind kind = base.support().kind;
  if (!base.event_shape().empty() || kind == Kind::Mixed) {
    fail(name, ": received ", base.describe(),
         ", expected a continuous or a discrete distribution of single numbers");
  }
  check_bounds(name, low, high, false);
  return {base, low, high, kind == Kind::Integer};
}

// The moment about `centre` of a censored continuous distribution.
Array censored_moment(const Restriction& r, const Array& centre, int order) {
  const auto power = [&](const Array& x) { return order == 1 ? x - centre : square(x - centre); };
  const auto share = [](const Array& log_mass, const Array& value) {
    return where(log_mass == -kInfinity, 0, exp(log_mass) * value);
  };
  return share(r.base.log_cdf(r.first()), power(r.first())) +
         share(r.base.log_survival(r.last()), power(r.last())) +
         share(r.log_mass(), r.quadrature().mean_of(power));
}

}  // namespace

Pieces pieces_between(const Distribution& distribution, const Array& log_odds, const Array& low,
                      const Array& high) {
  if (const auto& own = distribution.definition().pieces) return own(log_odds, low, high);
  const Restriction r{distribution, low, high, false};
  const Support ends = r.overlap();
  const Array x = r.quantile(nn::log_sigmoid(log_odds), nn::log_sigmoid(-log_odds));
  const Array least = as_default_float(ends.low), most = as_default_float(ends.high);
  return {where(x < least, least, where(x > most, most, x)),
          expand_dims(where(low >= high, -kInfinity, r.log_mass()), 0)};
}

Distribution truncated(const Distribution& base, const Operand& low, const Operand& high) {
  const Restriction r = restriction("Truncated", base, low, high);
  Definition d = r.definition("Truncated");
  d.support = [=] { return r.overlap(); };
  d.log_prob_anywhere = [=](const Operand& value) {
    const Array x = as_default_float(value), log_mass = r.log_mass();
    const Array density = base.log_prob(value.array() && !is_floating(value.dtype()) ? value : x);
    const Array is_impossible = r.is_outside(x) | (density == -kInfinity);
    return where(log_mass > -kInfinity, where(is_impossible, -kInfinity, density - log_mass), kNaN);
  };
  const auto tails = [=](const Array& x) {
    const Array log_mass = r.log_mass();
    return from_smaller(r.log_mass_to(x) - log_mass, r.log_mass_past(x) - log_mass);
  };
  d.log_cdf = [=](const Array& x) { return tails(x).lower; };
  d.log_survival = [=](const Array& x) { return tails(x).upper; };
  d.quantile_of_logs = [=](const Array& lower, const Array& upper) {
    return r.quantile(lower, upper);
  };
  if (!r.of_integers) {
    const Distribution self(d);
    d.mean = [=] { return r.quadrature().mean(); };
    d.variance = [=] { return r.quadrature().variance(); };
    d.entropy = [=] {
      return -r.quadrature().mean_of([&](const Array& x) { return self.log_prob(x); });
    };
  }
  if (base.definition().pieces) {
    d.pieces = [=](const Array& log_odds, const Array& from, const Array& to) {
      const auto [points, log_masses] =
          pieces_between(base, log_odds, maximum(from, r.first()), minimum(to, r.last()));
      return Pieces{points, log_masses - r.log_mass()};
    };
  }
  return Distribution(std::move(d));
}

Distribution censored(const Distribution& base, const Operand& low, const Operand& high) {
  const Restriction r = restriction("Censored", base, low, high);
  Definition d = r.definition("Censored");
  d.support = [=, kind = r.of_integers ? Kind::Integer : Kind::Mixed] {
    const Support inner = base.support();
    return Support{r.clipped(as_default_float(inner.low)), r.clipped(as_default_float(inner.high)),
                   kind};
  };
  d.log_prob_anywhere = [=](const Operand& value) {
    const Array x = as_default_float(value);
    Array density = base.log_prob(x);
    if (r.has_low()) density = where(x == r.first(), base.log_cdf(r.first()), density);
    if (r.has_high())
      density = where(x == r.last(), base.log_survival(r.before(r.last())), density);
    return r.checked(where(r.is_outside(x), -kInfinity, density));
  };
  d.sample = [=](const Array& key, const Shape& batch) {
    const Array x = base.sample_broadcast(key, batch);
    Array bounded = r.clipped(as_default_float(x));
    if (!r.of_integers) return bounded;
    return where(r.is_outside(as_default_float(x)), astype(bounded, x.dtype()), x);
  };
  d.log_cdf = [=](const Array& x) { return r.checked(base.log_cdf(x)); };
  d.log_survival = [=](const Array& x) { return r.checked(base.log_survival(x)); };
  d.quantile_of_logs = [=](const Array& lower, const Array& upper) {
    return r.clipped(base.quantile_of_logs(lower, upper));
  };
  if (!r.of_integers) {
    d.mean = [=] { return censored_moment(r, zeros({}), 1); };
    d.variance = [=] { return censored_moment(r, censored_moment(r, zeros({}), 1), 2); };
  }
  return Distribution(std::move(d));
}

}  // namespace tindra::distributions
