// The matrix exponential, by scaling and squaring.
#include "ops/linalg_support.h"
#include "ops/precision.h"
#include "tindra/transforms.h"

namespace tindra::linalg {
namespace {

constexpr int64_t kMostSquarings = 32;

// The Taylor series up to the 19th power, which is exact in float64 for a norm of at most 1. It is
// a polynomial in the fourth power, whose coefficients are cubics (Paterson and Stockmeyer).
Array exponential_series(const Array& x) {
  Arrays powers{eye(x.shape().back(), {}, 0, x.dtype()), x};
  while (powers.size() <= 4) powers.push_back(matmul(powers.back(), x));
  std::vector<double> weights{1};
  for (int k = 1; k < 20; ++k) weights.push_back(weights.back() / k);
  const auto cubic = [&](int first) {
    Array total = weights[first + 3] * powers[3];
    for (int k = 2; k >= 0; --k) total = total + weights[first + k] * powers[k];
    return total;
  };
  Array total = cubic(16);
  for (int first = 12; first >= 0; first -= 4) total = cubic(first) + matmul(powers[4], total);
  return total;
}

}  // namespace

Array expm(const Array& x) {
  if (square_matrices("expm", x).rows == 0) return to_float(x);
  const InheritedDevice device(x);
  return rounded_once(x, [](const Array& real) {
    const Array norm = max(sum(abs(stop_gradient(real)), -2, true), -1, true);
    const Array halvings = ceil(log2(maximum(norm, 1)));
    const Arrays squared = while_loop(
        [](const Arrays& state) { return any(state[1] > 0); },
        [](const Arrays& state) {
          return Arrays{where(state[1] > 0, matmul(state[0], state[0]), state[0]), state[1] - 1};
        },
        {exponential_series(real * pow(0.5, halvings)), halvings}, kMostSquarings);
    return where(halvings <= kMostSquarings, squared[0], kNotANumber);
  });
}

}  // namespace tindra::linalg
