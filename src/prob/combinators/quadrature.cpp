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

Quadrature::Quadrature(const Distribution& distribution, const Array& low, const Array& high)
    : steps_(quadrature_steps(low.shape().size() + 1)),
      log_odds_(std::numbers::pi * sinh(steps_)),
      pieces_(pieces_between(distribution, log_odds_, low, high)) {}

Array Quadrature::mean_of(const std::function<Array(const Array&)>& f) const {
  const Array log_shares = pieces_.log_masses - logsumexp(pieces_.log_masses, 0, true);
  const Array weights = (kQuadratureStep * std::numbers::pi) * cosh(steps_) *
                        exp(nn::log_sigmoid(log_odds_) + nn::log_sigmoid(-log_odds_) + log_shares);
  // A far point may have been rounded to an end of the support, where a log density is infinite.
  const Array values = f(pieces_.points),
              is_rounded = isfinite(pieces_.points) & ~isfinite(values) & (weights < 1e-8);
  const Array each = where(is_rounded | (log_shares == -kInfinity), 0, weights * values);
  const Array terms = sum(each, 1), total = sum(terms, 0), size = sum(abs(each), {0, 1});
  const Array ends = abs(subscript(terms, {0})) + abs(subscript(terms, {-1}));
  // Where the quantiles jump, every other node gives another total.
  const Array coarse = 2 * sum(subscript(terms, {Slice{{}, {}, 2}}), 0);
  return where(isfinite(total) & (ends <= 1e-6 * size) & (abs(coarse - total) <= 1e-2 * size),
               total, kNaN);
}

Array Quadrature::mean() const {
  return mean_of([](const Array& x) { return x; });
}

Array Quadrature::variance() const {
  return mean_of([centre = mean()](const Array& x) { return square(x - centre); });
}

}  // namespace tindra::distributions
