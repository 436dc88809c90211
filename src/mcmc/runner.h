// The ways of moving chains along. Callers hold the engine's lock, and both arguments outlive a
// runner.
#pragma once

#include "mcmc/chains.h"

namespace tindra::mcmc {

class Runner {
 public:
  virtual ~Runner() = default;
  // Works for at most a few tens of milliseconds, or one step. The chains' counts may lag behind.
  virtual void work() = 0;
  // Brings the chains up to date.
  virtual void finish() {}

  // Whether `work` leaves every chain whole if it is interrupted.
  bool is_interruptible = false;
  std::string explanation;
};

// Each thread takes a chain at a time, and runs the model as bytecode.
std::unique_ptr<Runner> run_whole_on_cpu(const Model& model, Chains& chains);
// One batched program, and then each chain's step.
std::unique_ptr<Runner> run_together_on_cpu(const Model& model, Chains& chains);
// A block for each chain, and a batched program for what is too heavy for that.
std::unique_ptr<Runner> run_on_gpu(const Model& model, Chains& chains, runtime::Context& context);

// Where a model runs, and which of those it gets.
int choose_device(const Model& model, const Options& options);

std::unique_ptr<Runner> make_runner(const Model& model, Chains& chains, runtime::Context& context);

}  // namespace tindra::mcmc
