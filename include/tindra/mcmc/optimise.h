/// The mode of a posterior, and the normal approximation around it: see docs/reference/modes.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tindra/mcmc.h"

namespace tindra::mcmc {

struct OptimiseOptions {
  /// Constrained values. Other parameters start between -2 and 2 in the unconstrained space.
  NamedArrays initial{};
  std::uint64_t seed = 0;
  std::int64_t max_iterations = 10'000;
  /// The search ends once no element's gradient, times its size if that is above 1, exceeds this,
  /// or once rounding hides any further gain.
  double tolerance = 1e-8;
  /// By default it is chosen as the sampler's is.
  std::optional<Device> device{};
};

/// Its arrays are float64, in the host's memory.
struct Optimum {
  NamedArrays values;
  /// The same point as one unconstrained vector, in the order of the parameters.
  Array position;
  /// With the Jacobians, if they were asked for.
  double log_density = 0;
  std::int64_t iterations = 0;
  std::int64_t gradients = 0;
  /// Empty if the search converged, and otherwise why it did not, with advice.
  std::string warning{};
};

/// Climbs to a local maximum by L-BFGS, in float64. Without the `jacobian` that is the mode of the
/// density as it is written, and with it the mode in the unconstrained space.
///
/// Throws ValueError if it finds no start where the density and its gradient are finite.
Optimum optimise(const LogDensity& log_density, const Parameters& parameters, bool jacobian = false,
                 const OptimiseOptions& options = {});

/// A normal distribution in the unconstrained space, centred on the mode there.
struct Laplace {
  Optimum mode;
  /// The inverse of minus the Hessian, over the elements of `mode.position`.
  Array covariance;
  /// Constrained, each as (draws, ...).
  NamedArrays draws;
  /// The approximation's estimate of the logarithm of the density's integral.
  double log_evidence = 0;
};

/// Throws ValueError unless the density curves down in every direction where the search ends.
Laplace laplace(const LogDensity& log_density, const Parameters& parameters,
                std::int64_t draws = 1000, const OptimiseOptions& options = {});

}  // namespace tindra::mcmc
