/// Summaries of draws, and measures of how far to trust them.
///
/// The estimators are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and agree
/// with ArviZ's to rounding.
#pragma once

#include <vector>

#include "tindra/array.h"

namespace tindra::mcmc {

/// What the draws of one scalar say. All is NaN if a draw is. The last five need four draws in each
/// chain, and `r_hat` needs two chains and draws that are not all equal.
struct Statistics {
  double mean;
  double sd;
  double q5;
  double median;
  double q95;
  double mcse_mean;  ///< The Monte Carlo standard error of `mean`.
  double mcse_sd;    ///< That of `sd`.
  double ess_bulk;   ///< The effective sample size of the draws' normal scores.
  double ess_tail;   ///< The smaller of those for `q5` and `q95`.
  double r_hat;      ///< Split and rank-normalised; the larger of those for location and spread.
};

/// One entry for each element, in row-major order, of `draws`, of shape (chains, draws, ...).
std::vector<Statistics> summarise(const Array& draws);

}  // namespace tindra::mcmc
