// Finding how far to go along a direction in which a function falls.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace tindra::mcmc::lbfgs {

using Vector = std::vector<double>;

struct Point {
  Vector x;
  double value = 0;
  Vector gradient;

  [[nodiscard]] bool is_finite() const;
  // About the least change in the value that is not an accident of rounding.
  [[nodiscard]] double noise() const;
};

using Cost = std::function<Point(Vector x)>;

double dot(const Vector& a, const Vector& b);

// A point that meets the strong Wolfe conditions, or else the lowest that was seen, if any was
// lower than `from`. The first try is the whole of `direction`. Where the cost is not finite is too
// far.
std::optional<Point> search_line(const Cost& cost, const Point& from, const Vector& direction);

}  // namespace tindra::mcmc::lbfgs
