/// Sampling a posterior by Markov chain Monte Carlo. docs/guides/mcmc.md is the guide.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tindra/mcmc/constraints.h"
#include "tindra/mcmc/diagnostics.h"

namespace tindra::mcmc {

using Parameters = std::vector<std::pair<std::string, Constraint>>;
using NamedArrays = std::map<std::string, Array>;
/// From the constrained parameters to a scalar, up to a constant. The sampler adds the Jacobians.
/// It is traced once, with the sampler's type as the default float.
using LogDensity = std::function<Array(const NamedArrays&)>;

enum class Method : std::uint8_t { Nuts, Hmc, Metropolis };
enum class Mass : std::uint8_t { Diagonal, Dense };
/// What the mass matrix is estimated from: draws and their gradients, as in nutpie, or the draws
/// alone, as in Stan.
enum class Estimator : std::uint8_t { Gradients, Draws };

struct Progress {
  std::int64_t done = 0;  ///< Iterations of all chains, those of warm-up included.
  std::int64_t total = 0;
  std::int64_t divergences = 0;  ///< Since warm-up.
  bool warming_up = false;       ///< Whether any chain still is.
  double seconds = 0;

  /// One line with a bar.
  [[nodiscard]] std::string text() const;
};

/// What is said and heard during a run.
struct Reporting {
  /// Whether to draw a bar on stderr. By default, if that is a terminal.
  std::optional<bool> progress{};
  /// Whether to print the fit's warnings on stderr.
  bool warn = true;
  /// Called about ten times a second, and at the end. Returning false stops the run, which then
  /// gives the draws so far, or cuts short the closing check of R-hat and ESS.
  std::function<bool(const Progress&)> monitor;
};

struct Options {
  std::int64_t chains = 4;
  std::int64_t warmup = 1000;
  std::int64_t draws = 1000;  ///< Kept by each chain.
  std::int64_t thin = 1;      ///< Iterations for each kept draw.
  std::uint64_t seed = 0;
  /// Constrained values, for all chains or with a first axis of chains. Other parameters start
  /// between -2 and 2 in the unconstrained space.
  NamedArrays initial{};

  Method method = Method::Nuts;
  /// By default 0.8, which NUTS raises where the curvature varies, and 0.234 for Metropolis.
  std::optional<double> target_acceptance{};
  std::int64_t max_depth = 10;
  std::optional<std::int64_t> steps{};  ///< The leapfrog steps of HMC, which needs them.
  /// Each iteration's step is off by up to this fraction. By default 0.2 for HMC, else 0.
  std::optional<double> jitter{};
  /// The first step size: none, one, or one for each chain. With none it is searched for.
  std::vector<double> step_size{};
  bool adapt_step_size = true;

  /// By default each chain chooses in warm-up between those two and one of low rank.
  std::optional<Mass> mass{};
  /// By default Gradients, which Metropolis cannot use.
  std::optional<Estimator> estimator{};
  /// A diagonal or a matrix over the unconstrained space, for all chains or with a first axis of
  /// chains. It is then not adapted.
  std::optional<Array> inverse_mass{};

  DType dtype = DType::Float64;
  /// By default the one that a DeviceScope, the model's data or TINDRA_DEVICE names. If none does,
  /// the CPU, unless the run is long enough to gain from a GPU.
  std::optional<Device> device{};
  Reporting reporting{};
};

/// The outcome of a run. It never changes, and copies share it.
class Fit {
 public:
  /// Each parameter as (chains, draws, ...), in the host's memory.
  [[nodiscard]] NamedArrays draws() const;
  /// As (chains, draws): lp, energy, acceptance_rate, step_size, n_steps, tree_depth and diverging.
  [[nodiscard]] NamedArrays stats() const;
  /// Each parameter's elements, in row-major order.
  [[nodiscard]] std::map<std::string, std::vector<Statistics>> summary() const;
  /// Reasons to distrust the draws, each with advice.
  [[nodiscard]] const std::vector<std::string>& warnings() const;
  /// Whether it was stopped before it had all its draws. Chains are cut to the shortest.
  [[nodiscard]] bool interrupted() const;

  /// What warm-up arrived at for each chain, as `Options` takes them.
  [[nodiscard]] std::vector<double> step_size() const;
  [[nodiscard]] Array inverse_mass() const;

  [[nodiscard]] Device device() const;
  /// How the model was run, and its kernels.
  [[nodiscard]] const std::string& explanation() const;
  /// Evaluations of the model by all chains, warm-up included.
  [[nodiscard]] std::int64_t gradients() const;
  /// Spent on warm-up and sampling, and before that on tracing, compiling and starting the device.
  [[nodiscard]] double seconds() const;
  [[nodiscard]] double compile_seconds() const;

  /// This run with `more` draws for each chain, or by default with those that it was stopped short
  /// of. The result is the same as that of one longer run.
  [[nodiscard]] Fit resume(std::optional<std::int64_t> more = {},
                           const Reporting& reporting = {}) const;

 private:
  struct State;
  friend struct FitAccess;
  explicit Fit(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Draws from the posterior. The same options on the same device give the same draws.
///
/// Throws ValueError if a chain finds no point where the density and its gradient are finite, or no
/// step that is small enough, or if the posterior looks improper.
Fit sample(const LogDensity& log_density, const Parameters& parameters,
           const Options& options = {});

}  // namespace tindra::mcmc
