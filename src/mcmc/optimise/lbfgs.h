// Minimising a smooth function by limited-memory BFGS (Liu and Nocedal, 1989).
#pragma once

#include <cstdint>

#include "mcmc/optimise/line_search.h"

namespace tindra::mcmc::lbfgs {

enum class Ending : std::uint8_t {
  Converged,
  Stalled,  // The gradient promises a gain that no step brings, or one without end.
  OutOfIterations,
};

struct Minimum {
  Point point;
  std::int64_t iterations;
  Ending ending;
};

// `start` is finite. The tolerance is that of OptimiseOptions.
Minimum minimise(const Cost& cost, Point start, std::int64_t max_iterations, double tolerance);

}  // namespace tindra::mcmc::lbfgs
