// A run from end to end: where it goes, and the loop between its runner and its user.
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "array/access.h"
#include "array/contexts.h"
#include "array/evaluate.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "mcmc/costs.h"
#include "mcmc/failures.h"
#include "mcmc/fit.h"
#include "mcmc/progress.h"
#include "mcmc/runner.h"
#include "mcmc/warnings.h"
#include "runtime/explain.h"

namespace tindra::mcmc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCpu = 0;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

int choose_device(const Model& model, const Options& options) {
  if (options.device) return detail::Access::id(*options.device);
  const char* named = std::getenv("TINDRA_DEVICE");
  if (model.placement != ir::kAnywhere || ir::current_placement() != ir::kAnywhere ||
      (named && *named))
    return resolve_placement(ir::current_placement() != ir::kAnywhere ? ir::kAnywhere
                                                                      : model.placement);
  // Merely asking a GPU what it is would take longer than a small model's whole run.
  constexpr double kStartMicroseconds = 2e6, kTypicalSteps = 15;
  constexpr int kTypicalMultiprocessors = 64;
  const double each = options.method == Method::Nuts
                          ? kTypicalSteps
                          : static_cast<double>(options.steps.value_or(1));
  const double steps = each * static_cast<double>(options.warmup + options.draws * options.thin);
  const double gain =
      cpu_costs(model.function.graph, options.chains, thread_count()).best() -
      gpu_costs(model.function.graph, options.chains, kTypicalMultiprocessors).best();
  if (gain * steps < kStartMicroseconds) return kCpu;
  const int best = resolve_placement(ir::kAnywhere);
  return model.dtype == DType::Float64 && !context_of(best).device().facts().has_float64 ? kCpu
                                                                                         : best;
}

std::unique_ptr<Runner> make_runner(const Model& model, Chains& chains, runtime::Context& context) {
  if (!context.queue().is_host()) return run_on_gpu(model, chains, context);
  const Costs costs = cpu_costs(model.function.graph, chains.size(), thread_count());
  return (costs.whole <= costs.together ? run_whole_on_cpu : run_together_on_cpu)(model, chains);
}

Fit run(std::shared_ptr<Fit::State> state, const Reporting& reporting, const NamedArrays& initial,
        Clock::time_point called) {
  const Model& model = *state->model;
  Chains& chains = state->chains;
  runtime::Context& context = context_of(state->device);
  // Other threads may use the engine between spells of work, and the monitor may wait for them.
  const auto release = [](Runner* runner) {
    const auto lock = lock_engine();
    delete runner;
  };
  std::unique_ptr<Runner, decltype(release)> runner;
  auto lock = lock_engine();
  runner.reset(make_runner(model, chains, context).release());
  state->explanation = cat(context.device().facts().name, ": ", runner->explanation);
  if (runtime::prints_explanations())
    std::fputs(cat("tindra: sampling on ", state->explanation, '\n').c_str(), stderr);
  state->compile_seconds += seconds_since(called);

  const auto start = Clock::now();
  const bool checks_indices = ir::checks_indices(model.function.graph);
  {
    Reporter reporter(reporting);
    for (bool goes_on = true; goes_on && !chains.are_over();) {
      if (checks_indices) context.expect_checks();
      runner->work();
      if (checks_indices && context.queue().is_host()) context.synchronize();
      lock.unlock();
      goes_on = reporter.report(chains, seconds_since(start));
      lock.lock();
    }
  }
  runner->finish();
  context.synchronize();
  state->seconds += seconds_since(start);
  runner.reset();
  refuse_failed_chains(model, chains, initial);
  lock.unlock();

  state->warnings = warnings_of(model, chains);
  for (const std::string& warning : state->warnings) {
    if (reporting.warn) std::fputs(cat("tindra: ", warning, '\n').c_str(), stderr);
  }
  return FitAccess::fit(std::move(state));
}

}  // namespace

Fit sample(const LogDensity& log_density, const Parameters& parameters, const Options& options) {
  const auto called = Clock::now();
  if (is_tracing() || KeepGraphs::is_active())
    fail("sample: it cannot be called inside jit, grad or another transform");
  check_options(options);
  const auto model = std::make_shared<const Model>(
      trace_model(log_density, parameters, options.dtype, options.method != Method::Metropolis));
  return run(std::make_shared<Fit::State>(
                 Fit::State{model, Chains(*model, options), choose_device(*model, options)}),
             options.reporting, options.initial, called);
}

Fit Fit::resume(std::optional<std::int64_t> more, const Reporting& reporting) const {
  const auto called = Clock::now();
  const Chains& chains = state_->chains;
  if (more && (*more < 0 || *more > INT32_MAX))
    fail("resume: received ", *more, " draws, expected from 0 to ", INT32_MAX);
  if (!more && !interrupted())
    fail("resume: the run is complete, so say how many more draws to take");
  const int64_t draws = more ? chains.kept() + *more : chains.settings.draws;
  return run(std::make_shared<State>(State{state_->model,
                                           Chains(chains, draws),
                                           state_->device,
                                           {},
                                           {},
                                           state_->seconds,
                                           state_->compile_seconds}),
             reporting, {}, called);
}

}  // namespace tindra::mcmc
