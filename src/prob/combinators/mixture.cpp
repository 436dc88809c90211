#include "prob/combinators/quadrature.h"
#include "prob/methods.h"
#include "tindra/random.h"

namespace tindra::distributions {
namespace {

// The components lie along the last axis of one distribution's batch, or in a list.
struct Mixture {
  Distribution weights;
  std::vector<Distribution> components;
  bool is_list;
  int64_t count;

  [[nodiscard]] std::size_t rank() const { return components[0].event_shape().size(); }
  static int64_t axis_before(std::size_t trailing) { return -1 - static_cast<int64_t>(trailing); }

  // `f` of each component, along an axis that has `trailing` others after it.
  [[nodiscard]] Array each(std::size_t trailing, FunctionRef<Array(const Distribution&)> f) const {
    if (!is_list) return f(components[0]);
    Arrays results;
    for (const Distribution& component : components) results.push_back(f(component));
    return stack(broadcast_arrays(results), axis_before(trailing));
  }

  // The logarithm of the mean of a chance, from the `method` that gives each component's.
  [[nodiscard]] Array log_mean(Array (Distribution::*method)(const Operand&) const,
                               const Operand& x) const {
    const Operand at = is_list || !x.array() ? x : expand_dims(*x.array(), axis_before(rank()));
    const Array logs = each(0, [&](const Distribution& c) { return (c.*method)(at); });
    return logsumexp(log_masses(weights, count) + logs, -1);
  }

  [[nodiscard]] LogTails tails(const Array& x) const {
    return from_smaller(log_mean(&Distribution::log_cdf, x),
                        log_mean(&Distribution::log_survival, x));
  }

  [[nodiscard]] Array average(const Array& values, std::size_t trailing) const {
    const Array shares = before_event(exp(log_masses(weights, count)), trailing);
    return sum(where((shares == 0) & ~isfinite(values), 0, shares * values), axis_before(trailing));
  }

  [[nodiscard]] Array of_all(Array (Distribution::*method)() const, std::size_t trailing) const {
    return each(trailing, [&](const Distribution& c) { return (c.*method)(); });
  }
  [[nodiscard]] Array mean() const { return average(of_all(&Distribution::mean, rank()), rank()); }
  [[nodiscard]] Array deviations() const {
    return of_all(&Distribution::mean, rank()) - expand_dims(mean(), axis_before(rank()));
  }
  [[nodiscard]] Array variance() const {
    return average(of_all(&Distribution::variance, rank()) + square(deviations()), rank());
  }
  [[nodiscard]] Array covariance() const {
    const Array away = deviations();
    return average(
        of_all(&Distribution::covariance, 2) + expand_dims(away, -1) * expand_dims(away, -2), 2);
  }

  [[nodiscard]] Array sample(const Array& key, const Shape& batch) const {
    const Arrays keys = unstack(random::split(key, std::ssize(components) + 1));
    auto next = keys.begin();
    const Array chosen = weights.sample_broadcast(*next++, batch);
    const Array draws = each(rank(), [&](const Distribution& c) {
      return c.sample_broadcast(*next++, is_list ? batch : joined(batch, Shape{count}));
    });
    const Array is_chosen = expand_dims(chosen, -1) == positions({count}, 0);
    const Array draw = sum(where(before_event(is_chosen, rank()), draws, 0), axis_before(rank()));
    return where(before_event(chosen < 0, rank()),
                 is_floating(draw.dtype()) ? Operand(kNaN) : Operand(-1), draw);
  }

  [[nodiscard]] Pieces pieces(const Array& log_odds, const Array& low, const Array& high) const {
    const Shape all = joined(low.shape(), Shape{count});
    const Arrays log_shares = unstack(broadcast_to(log_masses(weights, count), all), -1);
    Arrays points, masses;
    if (is_list) {
      for (const Distribution& component : components) {
        const Pieces own = pieces_between(component, log_odds, low, high);
        points.push_back(own.points);
        masses.push_back(own.log_masses);
      }
    } else {
      const auto spread = [&](const Array& x) { return broadcast_to(expand_dims(x, -1), all); };
      const Pieces own =
          pieces_between(components[0], expand_dims(log_odds, -1), spread(low), spread(high));
      points = unstack(own.points, -1);
      masses = unstack(own.log_masses, -1);
    }
    for (int64_t i = 0; i < count; ++i) masses[i] = masses[i] + log_shares[i];
    return {concat(points, 1), concat(masses, 0)};
  }

  [[nodiscard]] Operand bound(Operand Support::*side, bool upper) const {
    const Array all = each(rank(), [&](const Distribution& c) {
      return broadcast_to(as_default_float(c.support().*side),
                          joined(c.batch_shape(), c.event_shape()));
    });
    return upper ? max(all, axis_before(rank())) : min(all, axis_before(rank()));
  }

  [[nodiscard]] Support support() const {
    Support first = components[0].support();
    const bool is_shared = std::ranges::all_of(components, [&](const Distribution& c) {
      const Support own = c.support();
      return !own.low.array() && !own.high.array() && number_of(own.low) == number_of(first.low) &&
             number_of(own.high) == number_of(first.high);
    });
    if (is_shared) return first;
    return {bound(&Support::low, false), bound(&Support::high, true), first.kind};
  }

  // The components' own map if they share one, as they do on a simplex, else that of the bounds.
  [[nodiscard]] bijectors::Bijector default_bijector() const {
    bijectors::Bijector first = components[0].default_bijector();
    const bool is_shared = std::ranges::all_of(components, [&](const Distribution& c) {
      return c.default_bijector().describe() == first.describe();
    });
    if (is_shared && first.definition().parameters.empty()) return first;
    if (first.inverse_event_shape(components[0].event_shape()) != components[0].event_shape())
      fail<UnsupportedError>(
          "Mixture has no default_bijector, since its components' supports differ");
    const Support all = support();
    return bijectors::interval(all.low, all.high);
  }
};

Distribution mixed(const Mixture& m, const Shape& batch) {
  const Support choices = m.weights.support();
  if (choices.kind != Kind::Integer || !m.weights.event_shape().empty() ||
      number_of(choices.low) != 0 || number_of(choices.high) != static_cast<double>(m.count - 1)) {
    fail("Mixture: received weights of ", m.weights.describe(),
         ", expected a categorical distribution over ", m.count, " components");
  }
  Definition d{
      .name = "Mixture",
      .batch_shape = broadcast_shapes("Mixture", m.weights.batch_shape(), batch),
      .event_shape = m.components[0].event_shape(),
      .support = [=] { return m.support(); },
      .default_bijector = [=] { return m.default_bijector(); },
      .log_prob_anywhere = [=](const Operand& x) { return m.log_mean(&Distribution::log_prob, x); },
      .sample = [=](const Array& key, const Shape& shape) { return m.sample(key, shape); },
      .log_cdf = [=](const Array& x) { return m.tails(x).lower; },
      .log_survival = [=](const Array& x) { return m.tails(x).upper; },
      .mean = [=] { return m.mean(); },
      .variance = [=] { return m.variance(); },
      .covariance = [=] { return m.covariance(); },
      .pieces = [=](const Array& log_odds, const Array& low,
                    const Array& high) { return m.pieces(log_odds, low, high); },
      .parts = joined(std::vector{m.weights}, m.components)};
  return Distribution(std::move(d));
}

}  // namespace

Distribution mixture(const Distribution& weights, const Distribution& components) {
  const Shape& batch = components.batch_shape();
  if (batch.empty()) {
    fail("Mixture: received ", components.describe(),
         ", whose batch has no axis, expected components along its last axis");
  }
  return mixed({weights, {components}, false, batch.back()}, without_last(batch, 1));
}

Distribution mixture(const Distribution& weights, const std::vector<Distribution>& components) {
  if (components.empty()) fail("Mixture: received no components, expected at least one");
  Shape batch;
  for (const Distribution& each : components) {
    batch = broadcast_shapes("Mixture", batch, each.batch_shape());
    if (each.event_shape() != components[0].event_shape()) {
      fail("Mixture: received events of shapes ", components[0].event_shape(), " and ",
           each.event_shape(), ", expected one shape");
    }
    if (each.support().kind != components[0].support().kind) {
      fail(
          "Mixture: received ", components[0].describe(), " and ", each.describe(),
          ", expected all to be continuous or all discrete, since a mass and a density do not add");
    }
  }
  return mixed({weights, components, true, std::ssize(components)}, batch);
}

}  // namespace tindra::distributions
