// Checks an initial value problem, and finds which of the values in it may need a derivative.
#include "tindra/ode.h"

#include <cmath>
#include <limits>

#include "array/pure_trace.h"
#include "ir/bodies.h"
#include "ops/ode_derivatives.h"
#include "ops/ode_steps.h"
#include "ops/support.h"
#include "tindra/transforms.h"
#include "transforms/autodiff.h"

namespace tindra::ode {
namespace {

using Slopes = std::function<Arrays(const Array&, const Arrays&)>;

void check_options(const Options& options) {
  if (!std::isfinite(options.rtol) || options.rtol < 0)
    fail("ode.solve: received rtol=", options.rtol, ", expected a finite number of at least 0");
  if (!std::isfinite(options.atol) || options.atol <= 0)
    fail("ode.solve: received atol=", options.atol, ", expected a finite number above 0");
  if (options.max_steps < 1)
    fail("ode.solve: received max_steps=", options.max_steps, ", expected at least 1");
  if (const double size = options.max_step_size.value_or(1); std::isnan(size) || size <= 0)
    fail("ode.solve: received max_step_size=", size, ", expected a number above 0");
  if (options.t0 && options.t0->ndim() != 0)
    fail("ode.solve: received a t0 of shape ", options.t0->shape(), ", expected a scalar");
}

DType state_type(const Arrays& y0) {
  if (std::ranges::all_of(y0, [](const Array& x) { return x.size() == 0; }))
    fail("ode.solve: received a y0 with no elements, expected at least one");
  const DType dtype = result_type({y0.begin(), y0.end()});
  if (is_complex(dtype) || (is_floating(dtype) && itemsize(dtype) < 4))
    fail<TypeError>("ode.solve: received a y0 of ", dtype, ", expected float32 or float64");
  return float_type(dtype);
}

// The start and then the times. Those that have values are checked now, and any others become NaN
// from where they turn back, since a decay that is solved backwards gives nonsense.
Array checked_times(const Array& times, const std::optional<Array>& t0, DType dtype) {
  if (times.ndim() != 1 || times.size() == 0)
    fail("ode.solve: received times of shape ", times.shape(), ", expected a vector with elements");
  Array all = packed(t0 ? Arrays{*t0, to_float(times)} : Arrays{to_float(times)}, dtype);
  if (all.size() < 3) return all;
  const Array gaps = diff(stop_gradient(all), 0, 1, stop_gradient(rows_of(all, 0, 1)));
  const Array has_turned = (cumulative_sum(gaps > 0) > 0) & (cumulative_sum(gaps < 0) > 0);
  if (all.is_traced()) return where(has_turned, std::numeric_limits<double>::quiet_NaN(), all);
  if (any(has_turned).item<bool>()) {
    fail("ode.solve: the times turn back at position ",
         astype(argmax(has_turned), DType::Int64).item<int64_t>() - (t0 ? 1 : 0),
         ", expected all to go the same way from the start");
  }
  return all;
}

// `f` for a packed state, as a graph of the time, the state and then what it captures.
ir::Closure trace_slope(const Slopes& f, const Arrays& y0, const Array& state) {
  const DType dtype = state.dtype();
  const Arrays arguments{placeholder({}, dtype), placeholder(state.shape(), dtype)};
  const ir::Values slope = trace_pure("ode.solve", [&] {
    const Arrays slopes = f(arguments[0], unpacked(arguments[1], y0));
    if (slopes.size() != y0.size())
      fail("ode.solve: the function returned ", slopes.size(), " arrays, expected ", y0.size());
    for (std::size_t i = 0; i < y0.size(); ++i) {
      if (slopes[i].shape() != y0[i].shape()) {
        fail("ode.solve: the function returned a slope of shape ", slopes[i].shape(),
             ", expected its state's ", y0[i].shape());
      }
      if (common_type(slopes[i], state) != dtype) {
        fail<TypeError>("ode.solve: the function returned a slope of ", slopes[i].dtype(),
                        " for a state of ", dtype, "; give y0 and the parameters one real type");
      }
    }
    return Arrays{packed(slopes, dtype)};
  });
  return ir::close_body(nodes_of(arguments), slope);
}

// For each value, whether a derivative may be taken through it, now or once its trace is complete.
std::vector<bool> may_vary(const ir::Values& values) {
  const auto is_source = [](const ir::Node& node) {
    return node.op == ir::Op::Parameter || (node.op == ir::Op::Copy && node.is_watched);
  };
  ir::Values sources = ir::topological_order(values, [&](const ir::Node& node) {
    return is_source(node) || (!node.traced && !node.is_watched);
  });
  std::erase_if(sources, [&](const ir::Value& node) { return !is_source(*node); });
  return transforms::are_active(values, sources);
}

Array solve_packed(const ir::Closure& slope, const Array& y0, const Array& times,
                   const Options& options) {
  const std::vector<bool> varies = may_vary(joined(nodes_of({y0, times}), slope.captured));
  Arrays arguments{y0, times};
  std::vector<std::size_t> places;  // Of the parameters, among the operands of `slope`.
  for (std::size_t i = 0; i < slope.captured.size(); ++i) {
    const ir::Value& value = slope.captured[i];
    if (!varies[2 + i] || value->size() == 0) continue;
    if (is_complex(value->dtype())) {
      fail<TypeError>("ode.solve: the function captures a traced or differentiated array of ",
                      value->dtype(), ", expected real ones; capture its two parts instead");
    }
    arguments.push_back(array_of(value));
    places.push_back(2 + i);
  }
  const auto evaluate = [&](const Array& t, const Array& y, const Arrays& parameters) {
    ir::Values operands = joined(nodes_of({t, y}), slope.captured);
    for (std::size_t i = 0; i < places.size(); ++i) operands[places[i]] = node_of(parameters[i]);
    return array_of(ir::inline_graph(*slope.graph, operands)[0]);
  };
  const bool start_varies = varies[0] || varies[1];
  const std::size_t count = arguments.size();
  const auto problem_of = [&](const Arrays& given) {
    return Problem{evaluate, given[0], given[1], part(given, 2, count - 2), start_varies, options};
  };
  if (!start_varies && places.empty()) return problem_of(arguments).solution();
  // If a derivative is sure to be wanted, its equation gives the solution too.
  const auto is_watched = [](const Array& x) { return node_of(x)->is_watched; };
  if (std::ranges::any_of(arguments, is_watched) && problem_of(arguments).uses_sensitivities()) {
    Arrays fixed;
    for (const Array& x : arguments) fixed.push_back(stop_gradient(x));
    extend(arguments, problem_of(fixed).solution_and_jacobian());
  }
  return custom_vjp(
      [&](const Arrays& given) {
        return Arrays{given.size() > count ? given[count] : problem_of(given).solution()};
      },
      [&](const Arrays& given, const Arrays& cotangents) {
        Arrays pulled = problem_of(given).pull_back(cotangents[0], part(given, count));
        for (const Array& x : part(given, count)) pulled.push_back(zeros_like(x));
        return pulled;
      })(arguments)[0];
}

}  // namespace

Arrays solve(const Slopes& f, const Arrays& y0, const Array& times, const Options& options) {
  check_options(options);
  const DType dtype = state_type(y0);
  const InheritedDevice device(y0[0]);
  Arrays initial;
  for (const Array& x : y0) initial.push_back(astype(x, dtype));
  const Array state = packed(initial, dtype);
  const Array all_times = checked_times(times, options.t0, dtype);
  const ir::Closure slope = trace_slope(f, initial, state);
  const Array path = all_times.size() == 1 ? expand_dims(state, 0)
                                           : solve_packed(slope, state, all_times, options);
  return unpacked(rows_of(path, options.t0 ? 1 : 0), initial);
}

Array solve(const Slope& f, const Array& y0, const Array& times, const Options& options) {
  return solve([&](const Array& t, const Arrays& y) { return Arrays{f(t, y[0])}; }, Arrays{y0},
               times, options)[0];
}

}  // namespace tindra::ode
