// Derivatives of the solution of a differential equation. Each solves an equation of its own under
// error control, since steps that suit the state may not suit its derivatives: at an equilibrium
// the state allows any step at all.
#pragma once

#include "tindra/ode.h"

namespace tindra::ode {

// dy/dt = slope(t, y, parameters) for a vector y, which is `y0` at the first of `times`.
struct Problem {
  std::function<Array(const Array& t, const Array& y, const Arrays& parameters)> slope;
  Array y0, times;
  Arrays parameters;
  bool y0_varies = true;  // Whether a derivative may be wanted for it.
  Options options;

  // The state at each time.
  [[nodiscard]] Array solution() const;
  [[nodiscard]] bool uses_sensitivities() const;
  // The solution and its Jacobian, from one equation for both.
  [[nodiscard]] Arrays solution_and_jacobian() const;
  // The cotangents of `y0`, `times` and `parameters`, from that of the solution. `known` is what
  // solution_and_jacobian gave, or nothing.
  [[nodiscard]] Arrays pull_back(const Array& cotangent, const Arrays& known) const;
};

}  // namespace tindra::ode
