// The Hessian comes from differences of the gradient. That needs no second program, and serves a
// model whose derivative has none of its own.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/interrupts.h"
#include "mcmc/optimise/objective.h"
#include "ops/support.h"
#include "tindra/linalg.h"
#include "tindra/random.h"

namespace tindra::mcmc {
namespace {

// A step, as a share of its element's conditional standard deviation. The error is near its square.
constexpr double kStepShare = 1e-4;
// With the diagonal scaled to 1, a smaller eigenvalue is within the error of the differences.
constexpr double kLeastCurvature = 1e-10;

// A row of the cost's Hessian. The step is fitted to the curvature that it finds.
lbfgs::Vector hessian_row(Objective& objective, const lbfgs::Vector& mode, std::size_t i) {
  const double least = 1e-13 * std::abs(mode[i]);
  double step = kStepShare * std::max(1.0, std::abs(mode[i]));
  lbfgs::Vector row(mode.size());
  for (int tries = 0; tries < 8; ++tries) {
    check_for_interrupt();
    lbfgs::Vector up = mode, down = mode;
    up[i] += step;
    down[i] -= step;
    const double width = up[i] - down[i];
    const lbfgs::Point above = objective.at(std::move(up)), below = objective.at(std::move(down));
    for (std::size_t j = 0; j < row.size(); ++j)
      row[j] = (above.gradient[j] - below.gradient[j]) / width;
    const double fitted = std::max(
        least, std::isnormal(row[i]) && row[i] > 0 ? kStepShare / std::sqrt(row[i]) : step / 100);
    if (fitted > step / 4 && fitted < step * 4) break;
    step = fitted;
  }
  return row;
}

[[noreturn]] void refuse_flat(const Objective& objective, const Optimum& mode, int64_t element) {
  fail("laplace: where the search ended, the log density does not curve down along ",
       objective.owner_of(element), ". ",
       mode.warning.empty()
           ? "Give that parameter a proper prior, or remove one that it duplicates."
           : mode.warning);
}

}  // namespace

Laplace laplace(const LogDensity& log_density, const Parameters& parameters, int64_t draws,
                const OptimiseOptions& options) {
  if (draws < 0) fail("laplace: received draws = ", draws, ", expected at least 0");
  Objective objective("laplace", log_density, parameters, true, options);
  Optimum mode = objective.find_mode();
  const DeviceScope host(Device("cpu"));
  const lbfgs::Vector centre = mode.position.to_vector<double>();
  const int64_t n = std::ssize(centre);
  lbfgs::Vector rows;
  for (int64_t i = 0; i < n; ++i) {
    const lbfgs::Vector row = hessian_row(objective, centre, i);
    if (!(row[i] > 0) || !std::ranges::all_of(row, [](double h) { return std::isfinite(h); }))
      refuse_flat(objective, mode, i);
    extend(rows, row);
  }
  mode.gradients = objective.gradients();

  const Array hessian(rows, {n, n}), scales = rsqrt(linalg::diagonal(hessian));
  const auto [curvatures, axes] =
      linalg::eigh(0.5 * (hessian + matrix_transpose(hessian)) * linalg::outer(scales, scales));
  evaluate({curvatures, axes});
  if (!(min(curvatures).item<double>() > kLeastCurvature)) {
    const Array flattest = argmax(abs(subscript(axes, {Slice{}, 0})));
    refuse_flat(objective, mode, astype(flattest, DType::Int64).item<int64_t>());
  }
  const Array root = matrix_transpose(axes * rsqrt(curvatures)) * scales;
  const Array covariance = matmul(matrix_transpose(root), root);
  const Array noise = random::normal(options.seed, {draws, n}, DType::Float64);
  const double log_volume =
      sum(log(scales) + 0.5 * log(2 * std::numbers::pi / curvatures)).item<double>();
  const double log_evidence = mode.log_density + log_volume;
  NamedArrays values = objective.constrained(mode.position + matmul(noise, root));
  return {std::move(mode), covariance, std::move(values), log_evidence};
}

}  // namespace tindra::mcmc
