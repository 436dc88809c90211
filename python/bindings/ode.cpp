// The solver of differential equations, on a flat list of arrays. python/tindra adds the nesting.
#include "tindra/ode.h"

#include "bindings.h"

namespace tindra::python {
namespace {

Arrays solve_ode(const Given<"Callable[[Array, Sequence[Array]], Sequence[Array]]">& f,
                 const Arrays& y0, const Array& times, const std::optional<Array>& t0, double rtol,
                 double atol, int64_t max_steps, std::optional<double> max_step_size,
                 const Given<"str | None">& gradient) {
  ode::Options options{t0, rtol, atol, max_steps, max_step_size};
  if (!gradient.object.is_none())
    options.gradient = static_cast<ode::Gradient>(gradient.choice({"forward", "adjoint"}));
  const auto slope = [&](const Array& t, const Arrays& y) {
    return Argument{f.operation, f.object(to_python(t), to_python(y))}.as<Arrays>();
  };
  return ode::solve(slope, y0, times, options);
}

}  // namespace

void bind_ode(nb::module_& m) {
  const nb::arg x;
  define(m, "solve_ode", solve_ode, x, x, x, x.none(), x, x, x, x.none(), x.none());
}

}  // namespace tindra::python
