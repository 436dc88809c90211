// Log masses of large counts. The usual formulas have terms of the size of k log k, whose rounding
// would swamp them. Loader's (2000) form has only small ones: what Stirling's formula leaves of
// each factorial, and the deviance of each count from its mean.
#pragma once

#include "prob/families/gammas.h"

namespace tindra::distributions {

// Below this the usual formulas, which cost less, are good to 5 digits in float32 and 11 in
// float64.
inline Term is_many(const Term& k) { return k >= (default_float() == DType::Float64 ? 1000 : 16); }

// lgamma(k + 1) - (k log k - k).
inline Term log_factorial_excess(const Term& k) {
  return by_size(
      k, [](const Term& r) { return lgamma(r + 1) - xlogy(r, r) + r; },
      [](const Term& r) { return kLogRootTwoPi + 0.5 * log(r) + series_rest(r); });
}

// What a count is expected to be. Each form keeps digits that the others may have lost.
struct Expected {
  Term mean;
  Term log_mean;
  Term excess;  // Of the mean over the count.
};

// k log(k / mean) + mean - k.
inline Term deviance(const Term& k, const Expected& expected) {
  const Term &excess = expected.excess, t = excess / k, v = t / (2 + t), square = v * v;
  Term series = 0;
  for (int odd = default_float() == DType::Float64 ? 21 : 11; odd > 1; odd -= 2)
    series = square * (1.0 / odd + series);
  const Term ratio = expected.mean / k;
  const Term log_ratio =
      where((ratio > 1e-4) & (ratio < 1e4), log(ratio), expected.log_mean - log(k));
  return where(equals(k, 0), expected.mean,
               where(abs(t) < 0.25, v * (excess - 2 * (k * series)), excess - k * log_ratio));
}

// The log of the Poisson mass.
inline Term log_poisson_mass(const Term& k, const Expected& expected) {
  return -log_factorial_excess(k) - deviance(k, expected);
}

}  // namespace tindra::distributions
