// The bijectors onto intervals. They run in every leapfrog step, so the forward maps take as few
// operations as the bounds allow.
#include <algorithm>
#include <cmath>

#include "prob/bijectors/parts.h"
#include "tindra/nn/functions.h"

namespace tindra::bijectors {
namespace {

// One side of an interval.
struct Bound {
  explicit Bound(const Operand& given) : operand(given) {
    if (given.array() && given.array()->is_traced()) return;
    values = given.array() ? astype(*given.array(), DType::Float64).to_vector<double>()
                           : std::vector{number_of(given).value_or(0)};
    const auto infinite = std::ranges::count_if(values, [](double v) { return std::isinf(v); });
    all_finite = infinite == 0;
    all_infinite = infinite == std::ssize(values);
  }

  [[nodiscard]] Array as(DType dtype) const { return convert("interval", operand, dtype); }

  Operand operand;
  std::vector<double> values;  // Empty if it is traced.
  bool all_finite = false;
  bool all_infinite = false;
};

void check_order(const Bound& low, const Bound& high) {
  if (low.values.empty() || high.values.empty()) return;
  const Shape shape = broadcast_shapes("interval", low.operand.shape(), high.operand.shape());
  const auto spread = [&](const Bound& bound) {
    if (bound.operand.shape() == shape) return bound.values;
    return broadcast_to(Array(bound.values, bound.operand.shape()), shape).to_vector<double>();
  };
  const std::vector<double> from = spread(low), to = spread(high);
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (!(from[i] < to[i])) {
      fail("interval: received low ", from[i], " and high ", to[i], ", expected low < high");
    }
  }
}

// Each element has its own kind of interval. No branch may overflow, even where it is not taken.
Mapped between_any(const Array& x, const Array& low, const Array& high) {
  const Array has_low = low > -kInfinity, has_high = high < kInfinity;
  const Array both = has_low & has_high, one = has_low ^ has_high;
  const Array base = where(has_low, low, where(has_high, high, 0));
  const Array width = where(both, high - low, 1);
  const Array exponent = where(one, x, 0);
  const Array away = where(has_low, exp(exponent), -exp(exponent));
  return {base + where(both, width * nn::sigmoid(x), where(one, away, x)),
          where(both, log(width) + log_slope(x), exponent)};
}

Mapped between_finite(const Array& x, const Operand& low, const Operand& high) {
  if (number_of(low) == 0 && number_of(high) == 1) return {nn::sigmoid(x), log_slope(x)};
  const Array from = as_default_float(low), width = as_default_float(high) - from;
  return {from + width * nn::sigmoid(x), log_slope(x) + log(width)};
}

Mapped between(const Array& x, const Bound& low, const Bound& high) {
  const Array from = low.as(x.dtype()), to = high.as(x.dtype());
  if (low.all_infinite && high.all_infinite) return {x, no_change(x)};
  if (low.all_finite && high.all_infinite)
    return {number_of(low.operand) == 0 ? exp(x) : from + exp(x), x};
  if (low.all_infinite && high.all_finite) return {to - exp(x), x};
  if (!low.all_finite || !high.all_finite) return between_any(x, from, to);
  return between_finite(x, low.operand, high.operand);
}

Array from_between(const Array& value, const Array& low, const Array& high) {
  const Array has_low = low > -kInfinity, has_high = high < kInfinity;
  const Array above = log(value - low), below = log(high - value);
  return where(has_low, where(has_high, above - below, above), where(has_high, below, value));
}

Bijector bounded(Name name, const Operand& low, const Operand& high,
                 const std::function<Mapped(const Array&)>& forward) {
  const Shape batch = broadcast_shapes(name, low.shape(), high.shape());
  return Bijector({.name = cat(name, "(", brief(low), ", ", brief(high), ")"),
                   .inverse =
                       [=](const Array& y) {
                         return from_between(y, as_default_float(low), as_default_float(high));
                       },
                   .forward_with_log_det =
                       [=](const Array& x) {
                         return forward(broadcast_to(x, broadcast_shapes(name, x.shape(), batch)));
                       },
                   // It decreases where it is an exponential away from the upper bound.
                   .increases =
                       [=] {
                         return (as_default_float(low) > -kInfinity) |
                                (as_default_float(high) == kInfinity);
                       },
                   .parameters = {low, high},
                   .batch_shape = batch});
}

}  // namespace

Bijector sigmoid(const Operand& low, const Operand& high) {
  check_bounds("Sigmoid", low, high, true);
  return bounded("Sigmoid", low, high,
                 [=](const Array& x) { return between_finite(x, low, high); });
}

Bijector interval(const Operand& low, const Operand& high) {
  const Bound from(low), to(high);
  check_order(from, to);
  return bounded("Interval", low, high, [=](const Array& x) { return between(x, from, to); });
}

}  // namespace tindra::bijectors
