// A run from end to end: the loop between its runner and its user.
#include <chrono>
#include <cstdio>

#include "array/access.h"
#include "array/contexts.h"
#include "array/watch.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "mcmc/fit.h"
#include "mcmc/progress.h"
#include "mcmc/runner.h"
#include "mcmc/share.h"
#include "runtime/explain.h"
#include "tindra/distributed.h"

namespace tindra::mcmc {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Fit run(std::shared_ptr<FitAccess::State> state, Reporting reporting, const NamedArrays& initial,
        Clock::time_point called, distributed::World* world) {
  if (world && world->rank() != 0) {
    reporting.progress = false;
    reporting.warn = false;
  }
  const Model& model = *state->model;
  Chains& chains = state->chains;
  if (world && !initial.empty()) take_first_ranks_starts(chains, *world);
  Share share(model, chains, world);
  runtime::Context& context = context_of(state->device);
  // Other threads may use the engine between spells of work, and the monitor may wait for them.
  const auto release = [](Runner* runner) {
    const Uninterrupted whole;
    const auto lock = lock_engine();
    delete runner;
  };
  std::unique_ptr<Runner, decltype(release)> runner;
  auto lock = lock_engine();
  if (share.own().size() > 0) runner.reset(make_runner(model, share.own(), context).release());
  state->explanation = cat(context.device().properties().name, ": ",
                           runner ? runner->explanation : "this rank has no chain");
  if (runtime::prints_explanations())
    std::fputs(cat("tindra: sampling on ", state->explanation, '\n').c_str(), stderr);
  state->compile_seconds += seconds_since(called);

  // From here on, Ctrl-C reaches the reporter, which stops the run and keeps its draws.
  std::optional<Uninterrupted> keeps_draws(std::in_place);
  const auto start = Clock::now();
  const bool checks_indices = ir::checks_indices(model.function.graph);
  std::optional<Reporter> reporter(std::in_place, reporting);
  const auto report = [&] { return reporter->report(chains, seconds_since(start)); };
  for (bool goes_on = true; goes_on && !chains.are_over();) {
    context.claim();
    if (checks_indices) context.expect_checks();
    if (!share.own().are_over()) {
      if (runner->is_interruptible) keeps_draws.reset();
      try {
        runner->work();
      } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the reporter sees it next.
      }
      if (!keeps_draws) keeps_draws.emplace();
    }
    if (checks_indices && context.queue().is_host()) context.synchronize();
    lock.unlock();
    goes_on = share.confer(report);
    lock.lock();
  }
  if (runner) runner->finish();
  context.synchronize();
  share.gather();
  state->seconds += seconds_since(start);
  runner.reset();
  refuse_failed_chains(model, chains, initial);
  lock.unlock();

  state->warnings = warnings_of(model, chains, report);
  reporter.reset();
  for (const std::string& warning : state->warnings) {
    if (reporting.warn) std::fputs(cat("tindra: ", warning, '\n').c_str(), stderr);
  }
  return FitAccess::fit(std::move(state));
}

}  // namespace

Fit sample(const LogDensity& log_density, const Parameters& parameters, const Options& options) {
  const auto called = Clock::now();
  if (is_tracing() || Watch::is_active())
    fail("sample: it cannot be called inside jit, grad or another transform");
  check_options(options);
  // The ranks divide the chains, and not the work within a model.
  distributed::World* const world = distributed::world();
  const distributed::Local local;
  const auto model = std::make_shared<const Model>(
      trace_model(log_density, parameters, options.dtype, options.method != Method::Metropolis));
  return run(std::make_shared<FitAccess::State>(
                 FitAccess::State{model, Chains(*model, options), choose_device(*model, options)}),
             options.reporting, options.initial, called, world);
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
             reporting, {}, called, distributed::world());
}

}  // namespace tindra::mcmc
