// What a Fit holds, and judging the chains that make one.
#pragma once

#include <array>

#include "core/function_ref.h"
#include "mcmc/chains.h"

namespace tindra::mcmc {

struct Fit::State {
  std::shared_ptr<const Model> model;
  Chains chains;
  int device;
  std::string explanation;
  std::vector<std::string> warnings;
  double seconds = 0, compile_seconds = 0;
};

struct FitAccess {
  using State = Fit::State;
  static Fit fit(std::shared_ptr<const Fit::State> state) { return Fit(std::move(state)); }
  static const Fit::State& state(const Fit& fit) { return *fit.state_; }
};

// The names of the columns that follow a draw's values, and the types that they stand for.
struct Statistic {
  const char* name;
  std::optional<DType> dtype;  // None for the run's floats.
};
constexpr std::array<Statistic, chain::kStatistics> kColumns{{{"lp"},
                                                              {"energy"},
                                                              {"acceptance_rate"},
                                                              {"step_size"},
                                                              {"n_steps", DType::Int32},
                                                              {"tree_depth", DType::Int32},
                                                              {"diverging", DType::Bool}}};

// Throws ValueError, saying why, if a chain has given up. The caller holds the engine's lock.
void refuse_failed_chains(const Model& model, const Chains& chains, const NamedArrays& initial);

// Reasons to distrust a run's draws, each with advice. Measuring how chains mix can be slow, so it
// ends early unless `goes_on`.
std::vector<std::string> warnings_of(const Model& model, const Chains& chains,
                                     FunctionRef<bool()> goes_on);

}  // namespace tindra::mcmc
