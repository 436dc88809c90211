#include "mcmc/optimise/objective.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "array/access.h"
#include "core/format.h"
#include "mcmc/model.h"
#include "mcmc/optimise/lbfgs.h"
#include "mcmc/runner.h"
#include "ops/support.h"
#include "tindra/random.h"

namespace tindra::mcmc {
namespace {

constexpr int64_t kStartingTries = 100;

std::vector<Constrained> constrain_each(const Parameters& parameters, const Array& position) {
  std::vector<Constrained> all;
  int64_t first = 0;
  for (const auto& [name, constraint] : parameters) {
    const int64_t end = first + constraint.free_size();
    all.push_back(constraint.constrain(subscript(position, {Slice{first, end}})));
    first = end;
  }
  return all;
}

Array density_at(Name name, const LogDensity& log_density, const Parameters& parameters,
                 bool jacobian, const Array& position) {
  const std::vector<Constrained> made = constrain_each(parameters, position);
  NamedArrays point;
  for (std::size_t i = 0; i < made.size(); ++i) point.emplace(parameters[i].first, made[i].value);
  Array total = log_density(point);
  if (total.ndim() != 0)
    fail(name, ": the log density returned shape ", total.shape(),
         ", expected a scalar; sum its terms");
  if (total.dtype() != DType::Float64 && total.is_traced())
    fail<TypeError>(name, ": the log density returned ", total.dtype(),
                    " for float64 parameters; remove the cast");
  for (const Constrained& each : made) {
    if (jacobian) total = total + each.log_jacobian;
  }
  return total;
}

}  // namespace

Objective::Objective(Name name, const LogDensity& log_density, const Parameters& parameters,
                     bool jacobian, const OptimiseOptions& options)
    : name_(name), parameters_(parameters), options_(options) {
  if (options.max_iterations < 0)
    fail(name, ": received max_iterations = ", options.max_iterations, ", expected at least 0");
  if (!(options.tolerance >= 0))
    fail(name, ": received tolerance = ", options.tolerance, ", expected at least 0");
  std::set<std::string> names;
  for (const auto& [each, constraint] : parameters) {
    if (!names.insert(each).second) fail(name, ": the parameter '", each, "' is listed twice");
    dimension_ += constraint.free_size();
  }
  if (dimension_ == 0) fail(name, ": the parameters have no free elements, expected at least one");

  // The constraints are applied here, so that their Jacobians can be left out.
  const auto of_position = [&](const NamedArrays& free) {
    return density_at(name, log_density, parameters, jacobian, free.begin()->second);
  };
  const Model model =
      trace_model(of_position, {{"position", real({dimension_})}}, DType::Float64, true);
  // A search takes about as many gradients as a few iterations of one chain.
  device_ = detail::Access::device(
      choose_device(model, {.chains = 1, .warmup = 0, .draws = 20, .device = options.device}));
  program_ = jit([function = model.function](const Arrays& x) {
    const Arrays results =
        arrays_of(ir::inline_graph(function.graph, joined(nodes_of(x), function.constants)));
    return Arrays{-concat({results[1], reshape(results[0], {1})})};
  });
}

lbfgs::Point Objective::at(lbfgs::Vector x) {
  const DeviceScope scope(device_);
  ++gradients_;
  lbfgs::Vector results = (*program_)({Array(x, {dimension_})})[0].to_vector<double>();
  const double value = results.back();
  results.pop_back();
  return {std::move(x), value, std::move(results)};
}

// It is NaN where no value was given.
lbfgs::Vector Objective::given_start() const {
  lbfgs::Vector position;
  NamedArrays unused = options_.initial;
  for (const auto& [name, constraint] : parameters_) {
    lbfgs::Vector free(constraint.free_size(), NAN);
    if (const auto given = unused.extract(name)) {
      const Array value = astype(given.mapped(), DType::Float64);
      if (value.ndim() != 0 && value.shape() != constraint.shape())
        fail(name_, ": the initial value of '", name, "' has shape ", value.shape(), ", expected ",
             constraint.shape());
      free = constraint.unconstrain(broadcast_to(value, constraint.shape())).to_vector<double>();
      if (!std::ranges::all_of(free, [](double x) { return std::isfinite(x); }))
        fail(name_, ": the initial value of '", name, "' is not finite and strictly inside ",
             constraint.describe());
    }
    extend(position, free);
  }
  if (!unused.empty()) {
    fail(name_, ": received an initial value for '", unused.begin()->first, "', expected one of '",
         join(parameters_, "', '", [](const auto& each) { return each.first; }), "'");
  }
  return position;
}

lbfgs::Point Objective::start() {
  const lbfgs::Vector given = given_start();
  const bool is_whole = std::ranges::none_of(given, [](double x) { return std::isnan(x); });
  const Array keys = random::split(options_.seed, kStartingTries);
  for (int64_t i = 0; i < (is_whole ? 1 : kStartingTries); ++i) {
    const Array fixed(given, {dimension_});
    const Array drawn = random::uniform(subscript(keys, {i}), {dimension_}, -2, 2, DType::Float64);
    lbfgs::Point point = at(where(isnan(fixed), drawn, fixed).to_vector<double>());
    if (point.is_finite()) return point;
  }
  fail(name_, ": the log density or its gradient is not finite at ",
       is_whole ? "the initial values" : "any of 100 starting points",
       ". Check the constraints, or give initial values where both are finite");
}

Optimum Objective::find_mode() {
  const DeviceScope host(Device("cpu"));
  const lbfgs::Minimum found =
      lbfgs::minimise([&](lbfgs::Vector x) { return at(std::move(x)); }, start(),
                      options_.max_iterations, options_.tolerance);
  const Array position(found.point.x, {dimension_});
  Optimum mode{constrained(expand_dims(position, 0)), position, -found.point.value,
               found.iterations, gradients_};
  for (auto& [name, value] : mode.values) value = squeeze(value, 0);
  const lbfgs::Vector& slopes = found.point.gradient;
  const auto steepest = std::ranges::max_element(slopes, {}, [](double g) { return std::abs(g); });
  const std::string state = cat("with a gradient of ", formatted("{:.3g}", -*steepest), " for ",
                                owner_of(steepest - slopes.begin()));
  if (found.ending == lbfgs::Ending::OutOfIterations) {
    mode.warning =
        cat("The search did not converge in ", found.iterations, " iterations, and ended ", state,
            ". Raise max_iterations, or check that the density has a maximum.");
  } else if (found.ending == lbfgs::Ending::Stalled) {
    mode.warning =
        cat("The search stalled ", state,
            ". The density may have a kink or an edge there, or rise without bound, as a ",
            "hierarchical model's does when a scale goes to 0.");
  }
  return mode;
}

NamedArrays Objective::constrained(const Array& positions) const {
  const DeviceScope host(Device("cpu"));
  const Arrays values = vmap([&](const Arrays& position) {
    Arrays each;
    for (const Constrained& made : constrain_each(parameters_, position[0]))
      each.push_back(made.value);
    return each;
  })({positions});
  evaluate(values);
  NamedArrays named;
  for (std::size_t i = 0; i < values.size(); ++i) named.emplace(parameters_[i].first, values[i]);
  return named;
}

std::string Objective::owner_of(int64_t element) const {
  auto each = parameters_.begin();
  while (element >= each->second.free_size()) element -= (each++)->second.free_size();
  return cat("'", each->first, "'");
}

Optimum optimise(const LogDensity& log_density, const Parameters& parameters, bool jacobian,
                 const OptimiseOptions& options) {
  return Objective("optimise", log_density, parameters, jacobian, options).find_mode();
}

}  // namespace tindra::mcmc
