// A distribution's quantiles, from its definition or else by bisection.
#include <cfloat>

#include "prob/methods.h"
#include "tindra/defaults.h"
#include "tindra/transforms.h"

namespace tindra::distributions {
namespace {

// Integers in the order of the floats that they stand for, and back.
Array rank_of_float(const Array& x) {
  const Array size = bits_of(abs(x));
  return where(x < 0, -size, size);
}
Array float_of_rank(const Array& rank) {
  const Array size = array_of(ir::bitcast(node_of(abs(rank)), default_float()));
  return where(rank < 0, -size, size);
}

// The point sought, by the smaller of its tails.
struct Target {
  const Distribution& distribution;
  Array is_upper;
  Array log_tail;

  [[nodiscard]] Array log_tail_at(const Array& x) const {
    return where(is_upper, distribution.log_survival(x), distribution.log_cdf(x));
  }
  // It increases with x, and is 0 at the point.
  [[nodiscard]] Array excess(const Array& log_tail_there) const {
    return where(is_upper, log_tail - log_tail_there, log_tail_there - log_tail);
  }
};

// Halving the number of floats between two ends, not their distance, finds the least one that is
// far enough in as many steps as a float has bits, whatever the scale.
Array bisect(const Target& target, const Support& support, const Shape& shape) {
  const auto end = [&](const Operand& bound) {
    return broadcast_to(rank_of_float(stop_gradient(as_default_float(bound))), shape);
  };
  const auto halve = [&](const Arrays& state, const Arrays&) {
    const Array &low = state[0], &high = state[1];
    const Array middle = (low >> 1) + (high >> 1) + (low & high & 1);
    const Array excess = target.excess(target.log_tail_at(float_of_rank(middle)));
    const Array is_enough = excess >= 0;
    return Scanned{{where(is_enough, low, minimum(middle + 1, high)),
                    where(is_enough, middle, high), state[2] | isnan(excess)},
                   {}};
  };
  const auto bits = static_cast<int64_t>(8 * itemsize(default_float()));
  const Arrays found = scan(halve, {end(support.low), end(support.high), zeros(shape, DType::Bool)},
                            {}, {.length = bits, .fuse = false})
                           .carry;
  return where(found[2], kNaN, float_of_rank(found[1]));
}

// Newton's steps from the root go nowhere, but two of them have its first three derivatives.
Array with_implicit_slopes(const Target& target, const Array& root) {
  Array x = root;
  for (int step = 0; step < 2; ++step) {
    const Array log_tail = target.log_tail_at(x);
    const Array move = target.excess(log_tail) * exp(log_tail - target.distribution.log_prob(x));
    x = refined(x - where(isfinite(move), move, 0), root);
  }
  return x;
}

// `p` is exp(tails.lower), which may have more digits.
Array point_of(const Distribution& distribution, const LogTails& tails, const Array& p) {
  const Definition& d = distribution.definition();
  if (!d.event_shape.empty()) lacks(d, "quantile", ", since its events are not single numbers");
  const Shape shape = outcomes_shape(d, "quantile", p.shape());
  const Support support = distribution.support();
  const Array x = [&] {
    if (d.quantile_of_logs) return d.quantile_of_logs(tails.lower, tails.upper);
    if (d.quantile) return d.quantile(p);
    if (!d.cdf && !d.log_cdf && !d.survival && !d.log_survival) lacks(d, "quantile");
    const Array is_upper = tails.upper < tails.lower;
    const Target target{distribution, is_upper, where(is_upper, tails.upper, tails.lower)};
    const Array root = bisect(target, support, shape);
    const bool is_smooth = support.kind == Kind::Continuous && (d.log_prob || d.log_prob_anywhere);
    return is_smooth ? with_implicit_slopes(target, root) : root;
  }();
  const Array low = as_default_float(support.low), high = as_default_float(support.high);
  const Array inside = where((tails.lower == -kInfinity) | (x < low), low,
                             where((tails.upper == -kInfinity) | (x > high), high, x));
  return fitted(d, "quantile", where(isnan(tails.lower + tails.upper), kNaN, inside), shape);
}

}  // namespace

Array Distribution::quantile(const Operand& p) const {
  const DType dtype = result_float(*definition_, {p});
  const DefaultFloatScope scope(dtype);
  const Array chance = as_default_float(p);
  LogTails tails{log(chance), log1p(-chance)};
  if (support().kind == Kind::Integer) {
    // So that the quantile of cdf(k) is k, however that was rounded.
    const double slack = 8 * (is_single(chance) ? FLT_EPSILON : DBL_EPSILON);
    tails.lower = where(chance < 1, tails.lower * (1 + slack) - slack, tails.lower);
    tails.upper = special::log1mexp(tails.lower);
  }
  return astype(point_of(*this, tails, chance), dtype);
}

Array Distribution::quantile_of_logs(const Array& log_cdf, const Array& log_survival) const {
  const DType dtype = result_float(*definition_, {log_cdf, log_survival});
  const DefaultFloatScope scope(dtype);
  const LogTails tails = from_smaller(as_default_float(log_cdf), as_default_float(log_survival));
  return astype(point_of(*this, tails, exp(tails.lower)), dtype);
}

}  // namespace tindra::distributions
