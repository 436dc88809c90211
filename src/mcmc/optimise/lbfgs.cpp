#include "mcmc/optimise/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/interrupts.h"

namespace tindra::mcmc::lbfgs {
namespace {

constexpr std::size_t kHistory = 20;
// So many iterations in a row that gain no more than rounding end a search.
constexpr int kPatience = 30;
// An element that passes this is running off to infinity.
constexpr double kFarthest = 1e30;
// A point is as good as the minimum if no more than this is left to gain.
constexpr double kLeastGain = 1e-6;

void add_multiple(Vector& to, double factor, const Vector& from) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

// An estimate of the inverse Hessian: a diagonal, corrected by the most recent steps.
class Curvature {
 public:
  // The first step changes no element by more than 1.
  explicit Curvature(const Point& at) {
    double steepest = 0;
    for (const double slope : at.gradient) steepest = std::max(steepest, std::abs(slope));
    diagonal_.assign(at.x.size(), 1 / steepest);
  }

  [[nodiscard]] bool is_fresh() const { return steps_.empty(); }

  void learn(const Point& from, const Point& to) {
    Step step{to.x, to.gradient, 0};
    add_multiple(step.move, -1, from.x);
    add_multiple(step.change, -1, from.gradient);
    step.product = dot(step.move, step.change);
    if (!(step.product > 0) || !std::isnormal(step.product)) return;
    update_diagonal(step);
    if (steps_.size() == kHistory) steps_.pop_back();
    steps_.push_front(std::move(step));
  }

  // Newton's step, by the two-loop recursion.
  [[nodiscard]] Vector direction(Vector gradient) const {
    Vector weights;
    for (const Step& step : steps_) {
      weights.push_back(dot(step.move, gradient) / step.product);
      add_multiple(gradient, -weights.back(), step.change);
    }
    for (std::size_t i = 0; i < gradient.size(); ++i) gradient[i] *= diagonal_[i];
    for (std::size_t k = steps_.size(); k-- > 0;) {
      const Step& step = steps_[k];
      add_multiple(gradient, weights[k] - dot(step.change, gradient) / step.product, step.move);
    }
    for (double& element : gradient) element = -element;
    return gradient;
  }

 private:
  struct Step {
    Vector move;
    Vector change;  // In the gradient.
    double product;
  };

  // The diagonal of the BFGS update of the rescaled diagonal (Gilbert and Lemaréchal, 1989). A
  // model's parameters often differ in scale by more than a few steps could correct.
  void update_diagonal(const Step& step) {
    double of_change = 0, of_move = 0;
    for (std::size_t i = 0; i < diagonal_.size(); ++i) {
      of_change += step.change[i] * diagonal_[i] * step.change[i];
      of_move += step.move[i] / diagonal_[i] * step.move[i];
    }
    for (std::size_t i = 0; i < diagonal_.size(); ++i) {
      const double unexplained =
          std::max(0.0, 1 - step.move[i] / diagonal_[i] * step.move[i] / of_move);
      const double next =
          step.product / (of_change / diagonal_[i] * unexplained + step.change[i] * step.change[i]);
      if (std::isnormal(next)) diagonal_[i] = next;
    }
  }

  Vector diagonal_;
  std::deque<Step> steps_;  // The latest first.
};

bool is_level(const Point& at, double tolerance) {
  for (std::size_t i = 0; i < at.x.size(); ++i) {
    if (std::abs(at.gradient[i]) * std::max(1.0, std::abs(at.x[i])) > tolerance) return false;
  }
  return true;
}

// An element whose scale is 1e9 has a tiny slope however far it is from the minimum. Such slopes
// hardly change over a short step, so this searches along them alone, for a gain that matters.
std::optional<Point> search_wide_elements(const Cost& cost, const Point& at, double tolerance) {
  Vector near = at.x;
  for (std::size_t i = 0; i < near.size(); ++i)
    near[i] -= std::copysign(1e-4 * std::max(1.0, std::abs(near[i])), at.gradient[i]);
  const Vector slopes = cost(std::move(near)).gradient;
  Vector direction(slopes.size());
  double steepest = 0;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    if (std::abs(slopes[i] - at.gradient[i]) < std::abs(at.gradient[i]) / 2)
      direction[i] = -at.gradient[i];
    steepest = std::max(steepest, std::abs(direction[i]));
  }
  if (steepest == 0) return {};
  for (double& element : direction) element /= steepest;
  std::optional<Point> found = search_line(cost, at, direction);
  const double least_gain = std::max({tolerance, kLeastGain, at.noise()});
  return found && found->value < at.value - least_gain ? found : std::nullopt;
}

}  // namespace

Minimum minimise(const Cost& cost, Point start, std::int64_t max_iterations, double tolerance) {
  Minimum found{std::move(start), 0, Ending::Converged};
  Point& at = found.point;
  Curvature curvature(at);
  double promised = INFINITY;  // The gain that the last informed step was expected to bring.
  double record = at.value;
  int idle = 0;
  while (true) {
    check_for_interrupt();
    std::optional<Point> next;
    if (is_level(at, tolerance)) {
      next = search_wide_elements(cost, at, tolerance);
      if (!next) break;
    }
    if (found.iterations == max_iterations) {
      found.ending = Ending::OutOfIterations;
      break;
    }
    if (std::ranges::any_of(at.x, [](double x) { return std::abs(x) > kFarthest; })) {
      found.ending = Ending::Stalled;
      break;
    }
    if (!next) {
      const Vector direction = curvature.direction(at.gradient);
      if (!curvature.is_fresh()) promised = -0.5 * dot(direction, at.gradient);
      if (idle < kPatience) next = search_line(cost, at, direction);
    }
    if (next) {
      curvature.learn(at, *next);
      at = std::move(*next);
      ++found.iterations;
      idle = at.value < record - at.noise() ? 0 : idle + 1;
      if (idle == 0) record = at.value;
    } else if (idle < kPatience && !curvature.is_fresh()) {
      curvature = Curvature(at);
    } else {
      if (!(std::abs(promised) <= std::max(kLeastGain, at.noise()))) found.ending = Ending::Stalled;
      break;
    }
  }
  return found;
}

}  // namespace tindra::mcmc::lbfgs
