#include "ops/ode_steps.h"

#include <array>
#include <limits>

#include "core/vectors.h"
#include "tindra/numeric.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"

namespace tindra::ode {
namespace {

constexpr std::size_t kStages = 7;
using Weights = std::array<double, kStages>;

// For each stage after the first, its share of the step, and its weights for the earlier slopes.
// The last stage's state is the result of order 5.
constexpr std::array<double, kStages - 1> kShares{1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};
constexpr std::array<Weights, kStages - 1> kStageWeights{{
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
}};
// The difference between the results of orders 5 and 4.
constexpr Weights kErrorWeights{71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

Array weighted(const Weights& weights, const Arrays& slopes) {
  Array total = weights[0] * slopes[0];
  for (std::size_t i = 1; i < slopes.size(); ++i) {
    if (weights[i] != 0) total = total + weights[i] * slopes[i];
  }
  return total;
}

// The smallest step that moves time on from `t`. At 0, its second term ends the shrinking.
Array least_step(const Array& t, const Array& end) {
  const double epsilon = t.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                     : std::numeric_limits<float>::epsilon();
  return 2 * epsilon * abs(t) + epsilon * epsilon * abs(end);
}

}  // namespace

// The first step changes the state by about a hundredth, as measured in tolerances.
Point Stepper::start(const Array& t, const Array& y, const Array& span) const {
  const Array slope = slope_(t, y);
  const Array tolerance = options_.atol + options_.rtol * abs(y);
  const Array guess = 0.01 * max(abs(y) / tolerance) / max(abs(slope) / tolerance);
  return {t, y, slope, stop_gradient(fmin(fmax(guess, 1e-5 * abs(span)), 0.01 * abs(span)))};
}

Stepper::Attempt Stepper::attempt(const Point& from, const Array& end) const {
  const Array least = least_step(from.t, end);
  const Array allowed =
      options_.max_step_size ? minimum(from.step_size, *options_.max_step_size) : from.step_size;
  const Array size = stop_gradient(maximum(allowed, least));
  const Array remaining = end - from.t;
  const Array is_last = size >= abs(remaining);
  const Array t = where(is_last, end, from.t + where(remaining < 0, -size, size));
  const Array step = t - from.t;  // As time was rounded.

  Arrays slopes{from.slope};
  Array y = from.y;
  for (std::size_t i = 0; i < kShares.size(); ++i) {
    y = from.y + step * weighted(kStageWeights[i], slopes);
    slopes.push_back(slope_(kShares[i] == 1 ? t : from.t + kShares[i] * step, y));
  }

  // The worst element decides, so that many easy ones do not hide its error. NaN is rejected.
  const Array tolerance = options_.atol + options_.rtol * maximum(abs(from.y), abs(y));
  const Array error = abs(step) * max(abs(weighted(kErrorWeights, slopes)) / tolerance);
  const Array is_accepted = error <= 1;
  // A step that was rounded up must still shrink, or it would be tried again for ever.
  const Array next = minimum(abs(step), size) * minimum(fmax(0.9 * pow(error, -0.2), 0.2), 10);
  // A step that was cut short to end on time says nothing against the longer one.
  const Array step_size = where(is_accepted & is_last, maximum(next, size), next);
  return {{where(is_accepted, t, from.t), where(is_accepted, y, from.y),
           where(is_accepted, slopes.back(), from.slope), stop_gradient(step_size)},
          ~(is_accepted | (size > least))};
}

Point Stepper::advance(const Point& from, const Array& end) const {
  Arrays nothing;
  return advance(from, end, nothing,
                 [](const Arrays& kept, const Point&, const Point&) { return kept; });
}

Point Stepper::advance(const Point& from, const Array& end, Arrays& kept,
                       const Observer& observe) const {
  constexpr std::size_t kStepsLeft = 4;
  const Arrays last = while_loop(
      [&](const Arrays& carry) { return (abs(end - carry[0]) > 0) & (carry[kStepsLeft] > 0); },
      [&](const Arrays& carry) {
        const Point before = Point::of(carry);
        const auto [after, is_hopeless] = attempt(before, end);
        return joined(after.arrays(), Arrays{where(is_hopeless, 0, carry[kStepsLeft] - 1)},
                      observe(part(carry, kStepsLeft + 1), before, after));
      },
      joined(from.arrays(), Arrays{asarray(options_.max_steps, DType::Int64)}, kept));
  kept = part(last, kStepsLeft + 1);
  Point point = Point::of(last);
  const Array has_arrived = (point.t == end) & all(isfinite(point.y));
  point.t = where(has_arrived, point.t, kNotANumber);
  point.y = where(has_arrived, point.y, kNotANumber);
  return point;
}

Array Stepper::path(const Array& y0, const Array& times) const {
  const Array t0 = row_of(times, 0);
  const Scanned later = scan(
      [&](const Arrays& carry, const Arrays& time) {
        const Point point = advance(Point::of(carry), time[0]);
        return Scanned{point.arrays(), {point.y}};
      },
      start(t0, y0, row_of(times, -1) - t0).arrays(), {rows_of(times, 1)}, {.fuse = false});
  return concat({expand_dims(y0, 0), later.outputs[0]});
}

Array rows_of(const Array& x, std::int64_t first, std::optional<std::int64_t> last) {
  return subscript(x, {Slice{first, last}});
}

Array row_of(const Array& x, std::int64_t row) { return subscript(x, {row}); }

Array packed(const Arrays& arrays, DType dtype) {
  Arrays vectors;
  for (const Array& x : arrays) vectors.push_back(reshape(astype(x, dtype), {x.size()}));
  return vectors.size() == 1 ? vectors[0] : concat(vectors);
}

Arrays unpacked(const Array& x, const Arrays& like) {
  const Shape leading = part(x.shape(), 0, x.shape().size() - 1);
  Arrays arrays;
  std::int64_t first = 0;
  for (const Array& model : like) {
    const Array elements = subscript(x, {Ellipsis{}, Slice{first, first + model.size()}});
    arrays.push_back(astype(reshape(elements, joined(leading, model.shape())), model.dtype()));
    first += model.size();
  }
  return arrays;
}

}  // namespace tindra::ode
