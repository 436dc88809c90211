// Moments that have no formula, as integrals over the quantiles of a continuous distribution.
#pragma once

#include <functional>

#include "tindra/distributions.h"

namespace tindra::distributions {

using Pieces = Distribution::Definition::Pieces;

// As Definition::pieces. A distribution that defines none is one piece.
Pieces pieces_between(const Distribution& distribution, const Array& log_odds, const Array& low,
                      const Array& high);

class Quadrature {
 public:
  // Of the distribution, given that it lies between the bounds.
  Quadrature(const Distribution& distribution, const Array& low, const Array& high);

  // The mean of `f` of an outcome, or NaN if it does not settle, as with heavy tails.
  [[nodiscard]] Array mean_of(const std::function<Array(const Array&)>& f) const;
  [[nodiscard]] Array mean() const;
  [[nodiscard]] Array variance() const;

 private:
  Array steps_;  // These have the nodes along a first axis, and the pieces along a second.
  Array log_odds_;
  Pieces pieces_;
};

}  // namespace tindra::distributions
