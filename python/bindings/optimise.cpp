// mcmc.optimise and mcmc.laplace.
#include "tindra/mcmc/optimise.h"

#include "bindings.h"

namespace tindra::python {
namespace {

using Entries = nb::typed<nb::dict, nb::str, AnyResult>;
using Density = Typed<"Callable[..., Any]">;

// What both functions are given.
struct Problem {
  Problem(Name name, const Density& density, const Entries& constraints, const Entries& given) {
    for (const auto [key, constraint] : constraints) {
      if (!nb::isinstance<mcmc::Constraint>(constraint))
        Argument{name, constraint}.refuse("a constraint such as mcmc.real()");
      parameters.emplace_back(Argument{name, key}.as<std::string>(),
                              nb::cast<mcmc::Constraint>(constraint));
    }
    const auto option = [&](const char* key) { return Argument{key, given[key]}; };
    if (!nb::try_cast(given["seed"], options.seed)) options.seed = option("seed").as<int64_t>();
    options.max_iterations = option("max_iterations").as<int64_t>();
    options.tolerance = option("tolerance").as<double>();
    options.device = option("device").as<std::optional<Device>>();
    const DeviceScope host(Device("cpu"));
    for (const auto [key, value] : nb::cast<nb::dict>(given["initial"]))
      options.initial.emplace(Argument{"initial", key}.as<std::string>(),
                              to_array({"initial", value}, DType::Float64));
    log_density = [this, name, &density](const mcmc::NamedArrays& point) {
      const nb::object result =
          density(in_order(point, [](const Array& x) { return to_python(x); }));
      const Argument returned{name, result};
      if (!is_array_like(returned)) returned.refuse("the log density to return a scalar");
      return returned.as<Array>();
    };
  }
  Problem(const Problem&) = delete;

  template <class Convert>
  [[nodiscard]] nb::dict in_order(const mcmc::NamedArrays& arrays, Convert convert) const {
    nb::dict all;
    for (const auto& [name, constraint] : parameters)
      all[to_python(name)] = convert(arrays.at(name));
    return all;
  }

  [[nodiscard]] Entries fields_of(const mcmc::Optimum& mode) const {
    Entries fields;
    fields["values"] = in_order(mode.values, to_numpy);
    fields["position"] = to_numpy(mode.position);
    fields["log_density"] = mode.log_density;
    fields["iterations"] = mode.iterations;
    fields["gradients"] = mode.gradients;
    fields["warning"] = to_python(mode.warning);
    return fields;
  }

  mcmc::LogDensity log_density;
  mcmc::Parameters parameters;
  mcmc::OptimiseOptions options;
};

}  // namespace

void bind_optimise(nb::module_& m) {
  m.def("optimise", [](const Density& density, const Entries& constraints, const Entries& given) {
    const Problem p("optimise", density, constraints, given);
    const bool jacobian = Argument{"jacobian", given["jacobian"]}.as<bool>();
    return p.fields_of(mcmc::optimise(p.log_density, p.parameters, jacobian, p.options));
  });
  m.def("laplace", [](const Density& density, const Entries& constraints, const Entries& given) {
    const Problem p("laplace", density, constraints, given);
    const auto draws = Argument{"draws", given["draws"]}.as<int64_t>();
    const mcmc::Laplace made = mcmc::laplace(p.log_density, p.parameters, draws, p.options);
    Entries fields;
    fields["mode"] = p.fields_of(made.mode);
    fields["covariance"] = to_numpy(made.covariance);
    fields["draws"] = p.in_order(made.draws, to_numpy);
    fields["log_evidence"] = made.log_evidence;
    return fields;
  });
}

}  // namespace tindra::python
