// Moments that have no formula, as integrals over the quantiles of a continuous distribution.
#pragma once

#include <functional>

#include "tindra/distributions.h"

namespace tindra::distributions {

class Quadrature {
 public:
  explicit Quadrature(const Distribution& distribution);

  // The mean of `f` of an outcome, or NaN if the tails are too heavy for it to settle.
  [[nodiscard]] Array mean_of(const std::function<Array(const Array&)>& f) const;
  [[nodiscard]] Array mean() const;
  [[nodiscard]] Array variance() const;

 private:
  Array steps_;  // These have the nodes along a first axis.
  Array log_odds_;
  Array points_;
};

}  // namespace tindra::distributions
