// The standard distributions on the line, which other families shift, scale and fold.
#pragma once

#include "prob/families/family.h"

namespace tindra::distributions {

// Its mode is 0, and its log density is `constant` less `fall(stretch * z)`.
struct Standard {
  double constant;
  double stretch;
  Term (*fall)(const Term& z);
  Term (*draw)(Source& source);
  Tails (*tails)(const Term& z);
  Term (*quantile)(const Tails& tails);
  double mean, stddev, entropy;

  // It gathers what depends only on the parameters, which are often smaller than the value.
  [[nodiscard]] Term log_prob(const Term& distance, const Term& scale, double log_gain = 0) const {
    return (constant + log_gain - log(scale)) - fall(distance * (stretch / scale));
  }
};

extern const Standard kNormal, kCauchy, kLaplace, kGumbel, kLogistic;

// The tails of a distribution that is symmetric about 0, from the upper one beyond a `size` >= 0.
Tails mirrored_tails(const Term& z, FunctionRef<Term(const Term& size)> log_beyond);

// The tails where the upper one is exp(-hazard), and the reverse.
Tails hazard_tails(const Term& hazard, const Term& log_hazard);
Term log_hazard_of(const Tails& tails);

}  // namespace tindra::distributions
