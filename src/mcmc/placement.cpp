// Where a model runs, and how.
#include "mcmc/runner.h"

#include <cstdlib>

#include "array/access.h"
#include "array/contexts.h"
#include "core/thread_pool.h"
#include "mcmc/costs.h"

namespace tindra::mcmc {

int choose_device(const Model& model, const Options& options) {
  if (options.device) return detail::Access::id(*options.device);
  const char* named = std::getenv("TINDRA_DEVICE");
  if (model.placement != ir::kAnywhere || ir::current_placement() != ir::kAnywhere ||
      (named && *named))
    return resolve_placement(ir::current_placement() != ir::kAnywhere ? ir::kAnywhere
                                                                      : model.placement);
  constexpr int kCpu = 0;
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
  return model.dtype == DType::Float64 && !context_of(best).device().properties().has_float64
             ? kCpu
             : best;
}

std::unique_ptr<Runner> make_runner(const Model& model, Chains& chains, runtime::Context& context) {
  if (!context.queue().is_host()) return run_on_gpu(model, chains, context);
  const Costs costs = cpu_costs(model.function.graph, chains.size(), thread_count());
  return (costs.whole <= costs.together ? run_whole_on_cpu : run_together_on_cpu)(model, chains);
}

}  // namespace tindra::mcmc
