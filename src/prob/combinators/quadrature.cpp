// The tanh-sinh rule: with log odds of pi sinh(t), equal steps in t reach far into both tails.
#include "prob/combinators/quadrature.h"

#include <numbers>

#include "prob/methods.h"
#include "tindra/nn/functions.h"

namespace tindra::distributions {
namespace {

constexpr double kQuadratureStep = 1.0 / 16;

Array quadrature_steps(std::size_t batch_rank) {
  const int64_t side = default_float() == DType::Float64 ? 80 : 56;
  return before_event((positions({2 * side + 1}, 0, default_float()) - side) * kQuadratureStep,
                      batch_rank);
}

}  // namespace

Quadrature::Quadrature(const Distribution& distribution)
    : steps_(quadrature_steps(distribution.batch_shape().size())),
      log_odds_(std::numbers::pi * sinh(steps_)),
      points_(
          distribution.quantile_of_logs(nn::log_sigmoid(log_odds_), nn::log_sigmoid(-log_odds_))) {}

Array Quadrature::mean_of(const std::function<Array(const Array&)>& f) const {
  const Array weights = (kQuadratureStep * std::numbers::pi) * cosh(steps_) *
                        exp(nn::log_sigmoid(log_odds_) + nn::log_sigmoid(-log_odds_));
  // A far point may have been rounded to an end of the support, where a log density is infinite.
  const Array values = f(points_),
              is_rounded = isfinite(points_) & ~isfinite(values) & (weights < 1e-8);
  const Array terms = where(is_rounded, 0, weights * values);
  const Array ends = abs(subscript(terms, {0})) + abs(subscript(terms, {-1}));
  const Array total = sum(terms, 0);
  return where(isfinite(total) & (ends <= 1e-6 * sum(abs(terms), 0)), total, kNaN);
}

Array Quadrature::mean() const {
  return mean_of([](const Array& x) { return x; });
}

Array Quadrature::variance() const {
  return mean_of([centre = mean()](const Array& x) { return square(x - centre); });
}

}  // namespace tindra::distributions
