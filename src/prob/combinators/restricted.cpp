// The two ways to keep a distribution between bounds: truncation and censoring.
#include <cmath>

#include "prob/combinators/quadrature.h"
#include "prob/methods.h"

namespace tindra::distributions {
namespace {

// log(exp(a) - exp(b)), which is -inf unless a > b.
Array log_difference(const Array& a, const Array& b) {
  return where(a <= b, -kInfinity, where(b == -kInfinity, a, a + special::log1mexp(b - a)));
}

// The log mass between two points, from the side on which their tails are the smaller.
Array log_mass_between(const LogTails& from, const LogTails& to) {
  return where(to.lower < from.upper, log_difference(to.lower, from.lower),
               log_difference(from.upper, to.upper));
}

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

  // The log masses from the lower bound up to `x`, from above `x` to the upper bound, and of both.
  [[nodiscard]] Array log_mass_to(const Array& x) const {
    return has_low() ? log_mass_between(tails(before(first())), tails(x)) : base.log_cdf(x);
  }
  [[nodiscard]] Array log_mass_past(const Array& x) const {
    return has_high() ? log_mass_between(tails(x), tails(last())) : base.log_survival(x);
  }
  [[nodiscard]] Array log_mass() const {
    return checked(has_low() ? log_mass_past(before(first())) : log_mass_to(last()));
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
         share(r.log_mass(), Quadrature(truncated(r.base, r.low, r.high)).mean_of(power));
}

}  // namespace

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
    const Array log_mass = r.log_mass();
    const Array x =
        base.quantile_of_logs(logaddexp(base.log_cdf(r.before(r.first())), lower + log_mass),
                              logaddexp(base.log_survival(r.last()), upper + log_mass));
    return where(log_mass > -kInfinity, x, kNaN);
  };
  if (!r.of_integers) {
    const Distribution self(d);
    d.mean = [=] { return Quadrature(self).mean(); };
    d.variance = [=] { return Quadrature(self).variance(); };
    d.entropy = [=] {
      return -Quadrature(self).mean_of([&](const Array& x) { return self.log_prob(x); });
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
