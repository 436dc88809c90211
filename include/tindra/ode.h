/// Initial value problems of ordinary differential equations, with derivatives.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "tindra/array.h"

namespace tindra::ode {

/// How derivatives are computed. Both ways keep their own error within the tolerances.
enum class Gradient : std::uint8_t {
  Forward,  ///< Sensitivities go along with the state. The cost grows with the number of inputs.
  Adjoint,  ///< A second equation is solved backwards, at a few times the cost of the first.
};

struct Options {
  /// The time of the initial state, a scalar. It is the first of the times if it is not given.
  std::optional<Array> t0{};
  /// A step is accepted if each element's estimated error is at most atol + rtol * |element|.
  double rtol = 1e-6;
  double atol = 1e-8;
  /// The most steps, rejected ones included, from one of the times to the next.
  std::int64_t max_steps = 4096;
  /// A limit on each step, so that none jumps over a short pulse.
  std::optional<double> max_step_size{};
  /// Chosen by the numbers of inputs and of elements in the state, if it is not given.
  std::optional<Gradient> gradient{};
};

/// The solution of dy/dt = f(t, y) at each of `times`, along a new first axis, by the explicit
/// Runge-Kutta pair of Dormand and Prince. `times` is a vector that never turns back. The state is
/// float32 or float64, and time has its type. `f` is traced once, and may assign no variable.
///
/// There are derivatives for `y0`, the times and whatever `f` captures. From the first time that
/// cannot be reached, because the steps ran out or the solution blew up, the results are NaN.
Array solve(const std::function<Array(const Array& t, const Array& y)>& f, const Array& y0,
            const Array& times, const Options& options = {});

/// The same for a state of several arrays, which are promoted to one type.
Arrays solve(const std::function<Arrays(const Array& t, const Arrays& y)>& f, const Arrays& y0,
             const Array& times, const Options& options = {});

}  // namespace tindra::ode
