// Adaptive steps of the Runge-Kutta pair of orders 5 and 4 of Dormand and Prince (1980).
#pragma once

#include "tindra/ode.h"

namespace tindra::ode {

using Slope = std::function<Array(const Array& t, const Array& y)>;

// How far a solution has come. One that has failed is at the time NaN, and takes no more steps.
struct Point {
  Array t, y;
  Array slope;      // At (t, y). A step's last stage is the next one's first.
  Array step_size;  // The one to try next, which is positive whichever way time runs.

  [[nodiscard]] Arrays arrays() const { return {t, y, slope, step_size}; }
  // From the first arrays of a loop's carry.
  static Point of(const Arrays& carry) { return {carry[0], carry[1], carry[2], carry[3]}; }
};

// Updates what a caller carries along with the solution, from the points around an attempted step.
// They are at the same time if it was rejected.
using Observer = std::function<Arrays(const Arrays& kept, const Point& before, const Point& after)>;

class Stepper {
 public:
  Stepper(Slope slope, Options options) : slope_(std::move(slope)), options_(std::move(options)) {}

  // The first point of a solution that is to go on for about `span`.
  [[nodiscard]] Point start(const Array& t, const Array& y, const Array& span) const;
  // The point at exactly `end`, or one that has failed and holds NaN.
  [[nodiscard]] Point advance(const Point& from, const Array& end) const;
  // The same, while `observe` updates `kept`.
  Point advance(const Point& from, const Array& end, Arrays& kept, const Observer& observe) const;
  // The state at each of `times`, from `y0` at the first.
  [[nodiscard]] Array path(const Array& y0, const Array& times) const;

 private:
  struct Attempt {
    Point point;
    Array is_hopeless;  // It was rejected, and time is too coarse for a smaller one.
  };
  [[nodiscard]] Attempt attempt(const Point& from, const Array& end) const;

  Slope slope_;
  Options options_;
};

// Rows `first` to before `last` of `x`, which count from the end if they are negative.
Array rows_of(const Array& x, std::int64_t first, std::optional<std::int64_t> last = {});
Array row_of(const Array& x, std::int64_t row);

// The elements of `arrays` in one vector of `dtype`, and back again along the last axis.
Array packed(const Arrays& arrays, DType dtype);
Arrays unpacked(const Array& x, const Arrays& like);

}  // namespace tindra::ode
