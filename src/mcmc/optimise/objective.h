// A log density as a cost to minimise over the unconstrained space.
#pragma once

#include <string_view>

#include "mcmc/optimise/line_search.h"
#include "tindra/mcmc/optimise.h"
#include "tindra/transforms.h"

namespace tindra::mcmc {

class Objective {
 public:
  // `name` is the public operation, for messages. It traces the density.
  Objective(std::string_view name, const LogDensity& log_density, const Parameters& parameters,
            bool jacobian, const OptimiseOptions& options);

  // Minus the log density, and that one's gradient.
  lbfgs::Point at(lbfgs::Vector x);
  // Searches from the start that the options give.
  Optimum find_mode();

  // The values that the rows of `positions` stand for, computed on the CPU.
  [[nodiscard]] NamedArrays constrained(const Array& positions) const;
  // Such as "'z'", for an element of a position.
  [[nodiscard]] std::string owner_of(std::int64_t element) const;
  [[nodiscard]] std::int64_t gradients() const { return gradients_; }

 private:
  [[nodiscard]] lbfgs::Vector given_start() const;
  lbfgs::Point start();

  std::string_view name_;
  const Parameters& parameters_;
  const OptimiseOptions& options_;
  std::int64_t dimension_ = 0;
  Device device_{"cpu"};
  std::optional<Compiled> program_;
  std::int64_t gradients_ = 0;
};

}  // namespace tindra::mcmc
