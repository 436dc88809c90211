// `forward` runs in every leapfrog step, so it takes as few operations as it can. `inverse` runs
// once, and makes the checks.
#include "tindra/mcmc/constraints.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "ops/support.h"
#include "tindra/nn/functions.h"

namespace tindra::mcmc {

struct Constraint::Map {
  std::string description;
  Shape shape;
  Shape free_shape;  // How both functions lay the free vector out.
  std::function<Constrained(const Array&)> forward;
  std::function<Array(const Array&)> inverse;
};

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// How far from 1 a sum may be. A value may have been rounded to float32 on its way here.
constexpr double kTolerance = 1e-5;

Constraint make(Constraint::Map map) {
  return Constraint(std::make_shared<const Constraint::Map>(std::move(map)));
}

// A call of `name` with `leading` arguments and then the extents, which it checks.
std::string call(Name name, const Shape& shape, std::string leading = {}) {
  check_shape(name, shape);
  for (const int64_t extent : shape) leading += cat(leading.empty() ? "" : ", ", extent);
  return cat(name, "(", leading, ")");
}

std::string vector_call(Name name, const Shape& shape) {
  if (shape.empty() || shape.back() == 0) {
    fail(name, ": received shape ", shape, ", expected a last axis with at least one element");
  }
  return call(name, shape);
}

Array columns(const Array& x, std::optional<int64_t> start, std::optional<int64_t> stop) {
  return subscript(x, {Ellipsis{}, Slice{start, stop}});
}

// -|x|. Unlike abs, a choice leaves second derivatives right at 0.
Array minus_size(const Array& x) { return where(x > 0, -x, x); }

Constrained unbounded(const Array& x) { return {x, zeros({}, x.dtype())}; }

// The logarithm of the logistic function's slope.
Array log_slope(const Array& x) {
  const Array small = minus_size(x);
  return small - 2 * log1p(exp(small));
}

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
  [[nodiscard]] std::string text() const {
    if (operand.shape().empty() && !values.empty()) return cat(values[0]);
    return cat("<array of shape ", operand.shape(), ">");
  }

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
Constrained between_any(const Array& x, const Array& low, const Array& high) {
  const Array has_low = low > -kInfinity, has_high = high < kInfinity;
  const Array both = has_low & has_high, one = has_low ^ has_high;
  const Array base = where(has_low, low, where(has_high, high, 0));
  const Array width = where(both, high - low, 1);
  const Array exponent = where(one, x, 0);
  const Array away = where(has_low, exp(exponent), -exp(exponent));
  return {base + where(both, width * nn::sigmoid(x), where(one, away, x)),
          sum(where(both, log(width) + log_slope(x), exponent))};
}

Constrained between(const Array& x, const Bound& low, const Bound& high) {
  const Array from = low.as(x.dtype()), to = high.as(x.dtype());
  if (low.all_infinite && high.all_infinite) return unbounded(x);
  if (low.all_finite && high.all_infinite) return {from + exp(x), sum(x)};
  if (low.all_infinite && high.all_finite) return {to - exp(x), sum(x)};
  if (!low.all_finite || !high.all_finite) return between_any(x, from, to);
  if (number_of(low.operand) == 0 && number_of(high.operand) == 1) {
    return {nn::sigmoid(x), sum(log_slope(x))};
  }
  const Array width = to - from;
  return {from + width * nn::sigmoid(x),
          sum(log_slope(x)) + sum(broadcast_to(log(width), x.shape()))};
}

Array from_between(const Array& value, const Array& low, const Array& high) {
  const Array has_low = low > -kInfinity, has_high = high < kInfinity;
  const Array above = log(value - low), below = log(high - value);
  return where(has_low, where(has_high, above - below, above), where(has_high, below, value));
}

// The logarithms of the steps from each element to the next.
Array log_steps(const Array& value) { return log(columns(value, 1, {}) - columns(value, {}, -1)); }

}  // namespace

const Shape& Constraint::shape() const { return map_->shape; }
int64_t Constraint::free_size() const { return element_count(map_->free_shape); }
std::string Constraint::describe() const { return map_->description; }

Constrained Constraint::constrain(const Array& free) const {
  if (!is_floating(free.dtype())) {
    fail<TypeError>(describe(), ".constrain: received ", free.dtype(),
                    ", expected a floating-point type");
  }
  if (free.shape() != Shape{free_size()}) {
    fail(describe(), ".constrain: received shape ", free.shape(), ", expected ",
         Shape{free_size()});
  }
  return map_->forward(reshape(free, map_->free_shape));
}

Array Constraint::unconstrain(const Array& value) const {
  if (value.shape() != shape()) {
    fail(describe(), ".unconstrain: received shape ", value.shape(), ", expected ", shape());
  }
  return reshape(map_->inverse(to_float(value)), {free_size()});
}

Constraint real(const Shape& shape) {
  return make({call("real", shape), shape, shape, unbounded, [](const Array& v) { return v; }});
}

Constraint positive(const Shape& shape) {
  return make({call("positive", shape), shape, shape,
               [](const Array& x) {
                 return Constrained{exp(x), sum(x)};
               },
               [](const Array& value) { return log(value); }});
}

Constraint interval(const Operand& low, const Operand& high, const Shape& shape) {
  constexpr Name kName = "interval";
  check_shape(kName, shape);
  const Shape all =
      broadcast_shapes(kName, broadcast_shapes(kName, low.shape(), high.shape()), shape);
  const Bound from(low), to(high);
  check_order(from, to);
  return make({call(kName, all, cat(from.text(), ", ", to.text())), all, all,
               [from, to](const Array& x) { return between(x, from, to); },
               [from, to](const Array& value) {
                 return from_between(value, from.as(value.dtype()), to.as(value.dtype()));
               }});
}

// The softmax of the free vector and one more logit. With this one, the logits less their mean are
// a reflection of the free vector, so no element is special and the map adds no correlation.
Constraint simplex(const Shape& shape) {
  std::string description = vector_call("simplex", shape);
  const double root = std::sqrt(static_cast<double>(shape.back()));
  const double share = 1 / (1 + root);
  const double log_stretch =
      std::log(root) * static_cast<double>(element_count(shape, 0, shape.size() - 1));
  Shape free_shape = shape;
  --free_shape.back();
  return make({std::move(description), shape, std::move(free_shape),
               [=](const Array& x) {
                 const Array logs = nn::log_softmax(concat({x, sum(x, -1, true) * -share}, -1));
                 return Constrained{exp(logs), sum(logs) + log_stretch};
               },
               [=](const Array& value) {
                 const Array ratios = log(columns(value, {}, -1)) - log(columns(value, -1, {}));
                 return where(abs(sum(value, -1, true) - 1) <= kTolerance,
                              ratios - sum(ratios, -1, true) * (share / root), kNaN);
               }});
}

Constraint ordered(const Shape& shape) {
  return make({vector_call("ordered", shape), shape, shape,
               [](const Array& x) {
                 const Array rest = columns(x, 1, {});
                 return Constrained{cumulative_sum(concat({columns(x, {}, 1), exp(rest)}, -1), -1),
                                    sum(rest)};
               },
               [](const Array& value) {
                 return concat({columns(value, {}, 1), log_steps(value)}, -1);
               }});
}

Constraint positive_ordered(const Shape& shape) {
  return make({vector_call("positive_ordered", shape), shape, shape,
               [](const Array& x) {
                 return Constrained{cumulative_sum(exp(x), -1), sum(x)};
               },
               [](const Array& value) {
                 return concat({log(columns(value, {}, 1)), log_steps(value)}, -1);
               }});
}

// Each element takes the share tanh(x) of the length that its row has left, and leaves sech(x).
Constraint corr_cholesky(int64_t n, const Shape& batch) {
  constexpr Name kName = "corr_cholesky";
  if (n < 1) fail(kName, ": received n = ", n, ", expected at least 1");
  const Shape shape = joined(batch, Shape{n, n});
  check_shape(kName, shape);
  const int64_t count = n * (n - 1) / 2;
  const std::size_t last = batch.size();
  // Where each element comes from in the free vector, with a zero after it, and the reverse.
  Integers sources(n * n, count), places;
  // A sech enters the Jacobian twice as tanh's slope, and once for each later free element.
  std::vector<double> powers(n * n);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      sources[i * n + j] = std::ssize(places);
      places.push_back(i * n + j);
      powers[i * n + j] = static_cast<double>(i - j + 1);
    }
  }
  const auto forward = [=](const Array& free) {
    const Array padded = concat({free, zeros(joined(batch, Shape{1}), free.dtype())}, -1);
    const Array x = gather_axis(padded, Array(sources, {n, n}), last);
    const Array small = minus_size(x);
    const Array log_sech = small + (std::numbers::ln2 - log1p(exp(2 * small)));
    const Array left = exp(cumulative_sum(log_sech, -1) - log_sech);
    return Constrained{(tanh(x) + eye(n, n, 0, x.dtype())) * left,
                       sum(log_sech * astype(Array(powers, {n, n}), x.dtype()))};
  };
  const auto inverse = [=](const Array& value) {
    const Array squares = square(value);
    const Array after = flip(columns(cumulative_sum(flip(squares, -1), -1, {}, true), {}, -1), -1);
    const Array row = positions({n, n}, 0), column = positions({n, n}, 1);
    const Array valid = ((column < row) | where(column == row, value > 0, value == 0)) &
                        (abs(sum(squares, -1, true) - 1) <= kTolerance);
    const Array x = where(all(valid, {-2, -1}, true), asinh(value / sqrt(after)), kNaN);
    return gather_axis(reshape(x, joined(batch, Shape{n * n})), Array(places, {count}), last);
  };
  return make({cat(kName, "(", n, batch.empty() ? "" : cat(", batch=", batch), ")"), shape,
               joined(batch, Shape{count}), forward, inverse});
}

}  // namespace tindra::mcmc
