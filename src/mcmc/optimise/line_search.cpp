#include "mcmc/optimise/line_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tindra::mcmc::lbfgs {
namespace {

constexpr double kSufficientFall = 1e-4;
constexpr double kFlatEnough = 0.9;
constexpr int kMostTries = 60;

struct Trial {
  double step;
  double value;
  double slope;
};

// The next step inside a bracket: the minimum of a parabola, kept away from both ends.
double step_between(const Trial& near, const Trial& far) {
  const double width = far.step - near.step;
  const double bend = far.value - near.value - near.slope * width;
  const double share =
      far.slope > 0 ? near.slope / (near.slope - far.slope) : -near.slope * width / (2 * bend);
  return near.step + width * (std::isfinite(share) ? std::clamp(share, 0.1, 0.9) : 0.1);
}

}  // namespace

bool Point::is_finite() const {
  return std::isfinite(value) &&
         std::ranges::all_of(gradient, [](double g) { return std::isfinite(g); });
}

double Point::noise() const { return 1e-13 * std::max(1.0, std::abs(value)); }

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

std::optional<Point> search_line(const Cost& cost, const Point& from, const Vector& direction) {
  const double slope = dot(from.gradient, direction);
  if (!(slope < 0)) return {};
  Trial near{0, from.value, slope};
  std::optional<Trial> far;
  std::optional<Point> best;
  double step = 1;
  for (int tries = 0; tries < kMostTries; ++tries) {
    Vector x = from.x;
    for (std::size_t i = 0; i < x.size(); ++i) x[i] += step * direction[i];
    if (far && x == from.x) break;
    Point point = cost(std::move(x));
    const Trial trial = point.is_finite() ? Trial{step, point.value, dot(point.gradient, direction)}
                                          : Trial{step, NAN, NAN};
    // Near a minimum the values differ only by rounding, and the slopes alone can tell.
    const bool has_fallen =
        trial.value <= from.value + kSufficientFall * step * slope + from.noise();
    if (has_fallen && std::abs(trial.slope) <= -kFlatEnough * slope) return point;
    if (trial.value < (best ? best->value : from.value - from.noise())) best = std::move(point);
    if (has_fallen && trial.slope < 0) {
      near = trial;
    } else {
      far = trial;
    }
    step = far ? step_between(near, *far) : 4 * step;
  }
  return best;
}

}  // namespace tindra::mcmc::lbfgs
