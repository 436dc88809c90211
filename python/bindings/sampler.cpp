// The sampler. It runs without the GIL, which its two callbacks take.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "gil.h"
#include "mcmc/fit.h"

namespace tindra::python {
namespace {

using mcmc::Fit;

// Runs without the GIL. A Ctrl-C that comes too late to stop anything must not lose the fit.
template <class Work>
Fit finish(const Work& work) {
  Fit fit = [&] {
    const WithoutGil released;
    return work();
  }();
  if (PyErr_CheckSignals() != 0) {
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return fit;
}

Argument option(const nb::dict& options, const char* name) { return {name, options[name]}; }

template <class Enum>
Enum choice(const Argument& argument, std::initializer_list<Name> names) {
  return static_cast<Enum>(argument.choice(names));
}

// Lists and Python's numbers keep all their digits.
Array precise(const Argument& argument) { return to_array(argument, DType::Float64); }

// `show` is None, or takes the progress bar's text. Ctrl-C stops the run instead of losing it.
mcmc::Reporting reporting_to(nb::handle show) {
  return {false, false, [show](const mcmc::Progress& progress) {
            const WithGil held;
            try {
              if (PyErr_CheckSignals() != 0) throw nb::python_error();
              if (!show.is_none()) show(to_python(progress.text()));
            } catch (const nb::python_error& error) {
              if (!error.matches(PyExc_KeyboardInterrupt)) throw;
              return false;
            }
            return true;
          }};
}

mcmc::Options to_options(const nb::dict& given) {
  mcmc::Options options;
  const auto read = [&]<class T>(T& field, const char* name) {
    field = option(given, name).as<T>();
  };
  read(options.chains, "chains");
  read(options.warmup, "warmup");
  read(options.draws, "draws");
  read(options.thin, "thin");
  read(options.target_acceptance, "target_acceptance");
  read(options.max_depth, "max_depth");
  read(options.steps, "steps");
  read(options.jitter, "jitter");
  read(options.adapt_step_size, "adapt_step_size");
  read(options.dtype, "dtype");
  read(options.device, "device");
  if (!nb::try_cast(given["seed"], options.seed))
    options.seed = option(given, "seed").as<int64_t>();
  options.method = choice<mcmc::Method>(option(given, "method"), {"nuts", "hmc", "metropolis"});
  if (!given["mass"].is_none())
    options.mass = choice<mcmc::Mass>(option(given, "mass"), {"diagonal", "dense"});
  if (!given["estimator"].is_none())
    options.estimator = choice<mcmc::Estimator>(option(given, "estimator"), {"gradients", "draws"});
  const DeviceScope host(Device("cpu"));
  if (!given["inverse_mass"].is_none())
    options.inverse_mass = precise(option(given, "inverse_mass"));
  if (!given["step_size"].is_none())
    options.step_size = precise(option(given, "step_size")).to_vector<double>();
  for (const auto [name, value] : nb::cast<nb::dict>(given["initial"]))
    options.initial.emplace(Argument{"initial", name}.as<std::string>(),
                            precise({"initial", value}));
  return options;
}

using Show = Typed<"Callable[[str], None]">;
using ByName = nb::typed<nb::dict, nb::str, AnyResult>;

Fit sample(const Typed<"Callable[..., Any]">& log_density, const ByName& constraints,
           const ByName& given, const Show& show) {
  mcmc::Parameters parameters;
  for (const auto [name, constraint] : constraints) {
    if (!nb::isinstance<mcmc::Constraint>(constraint))
      Argument{"sample", constraint}.refuse("a constraint such as mcmc.real()");
    parameters.emplace_back(Argument{"sample", name}.as<std::string>(),
                            nb::cast<mcmc::Constraint>(constraint));
  }
  mcmc::Options options = to_options(given);
  options.reporting = reporting_to(show);
  const auto call = [&](const mcmc::NamedArrays& point) {
    const WithGil held;
    nb::dict arguments;
    for (const auto& [name, constraint] : parameters)
      arguments[to_python(name)] = to_python(point.at(name));
    const nb::object result = log_density(arguments);
    const Argument returned{"sample", result};
    if (!is_array_like(returned)) returned.refuse("the log density to return a scalar");
    return returned.as<Array>();
  };
  return finish([&] { return mcmc::sample(call, parameters, options); });
}

Fit resume(const Fit& fit, const Object<int64_t>& more, const Show& show) {
  const auto draws = Argument{"resume", more}.as<std::optional<int64_t>>();
  return finish([&] { return fit.resume(draws, reporting_to(show)); });
}

// The fit's own memory, as (chains, draws, values and statistics). It outlives the rest of the fit.
NumpyResult rows(const Fit& fit) {
  const mcmc::Chains& chains = mcmc::FitAccess::state(fit).chains;
  using Owner = std::shared_ptr<runtime::Storage>;
  const nb::capsule owner(new Owner(chains.rows),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const auto size = [](int64_t extent) { return static_cast<std::size_t>(extent); };
  static double nothing;  // An empty storage has no address.
  return nb::ndarray<nb::numpy>(
             chains.rows->bytes() > 0 ? static_cast<void*>(chains.rows->address().pointer())
                                      : &nothing,
             {size(chains.size()), size(chains.kept()), size(chains.row_size())}, owner,
             {chains.settings.draws * chains.row_size(), chains.row_size(), 1},
             chains.dtype == DType::Float32 ? nb::dtype<float>() : nb::dtype<double>())
      .cast();
}

}  // namespace

void bind_sampler(nb::module_& m) {
  nb::class_<Fit>(m, "Run", nb::is_final())
      .def("rows", rows)
      .def("resume", resume, nb::arg().none(), nb::arg().none())
      .def(
          "warnings", [](const Fit& fit) -> Typed<"list[str]"> {
            nb::list texts;
            for (const std::string& text : fit.warnings()) texts.append(to_python(text));
            return texts;
          })
      .def("step_size",
           [](const Fit& fit) {
             const std::vector<double> steps = fit.step_size();
             return to_numpy(Array(steps, {std::ssize(steps)}));
           })
      .def("inverse_mass", [](const Fit& fit) { return to_numpy(fit.inverse_mass()); })
      .def("explanation", [](const Fit& fit) { return to_python(fit.explanation()); })
      .def("device", [](const Fit& fit) { return to_python(fit.device().name()); })
      .def("interrupted", &Fit::interrupted)
      .def("gradients", &Fit::gradients)
      .def("seconds", &Fit::seconds)
      .def("compile_seconds", &Fit::compile_seconds);
  m.def("sample", sample, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  m.def(
      "statistic_columns", []() -> Typed<"dict[str, str | None]"> {
        nb::dict columns;
        for (const auto& [name, dtype] : mcmc::kColumns)
          columns[name] = dtype ? nb::object(to_python(dtype_name(*dtype))) : nb::none();
        return columns;
      });
}

}  // namespace tindra::python
