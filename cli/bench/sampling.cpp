#include "bench/sampling.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "distributed/host_collectives.h"
#include "tindra/ops/reductions.h"

namespace tindra::cli::bench {
namespace {

constexpr std::int64_t kSeeds = 5;
constexpr double kSecondsForSeeds = 10, kProfiledSeconds = 0.05;

// What each seed arrived at.
class Results {
 public:
  void add(const mcmc::Fit& fit, const mcmc::Parameters& parameters) {
    const auto summary = fit.summary();
    double ess = INFINITY;
    for (const auto& [name, constraint] : parameters) {
      for (const mcmc::Statistics& element : summary.at(name))
        ess = std::min(ess, element.ess_bulk);
      if (constraint.shape().empty()) values_["mean_" + name].push_back(summary.at(name)[0].mean);
    }
    const DeviceScope host(Device("cpu"));
    values_["divergences"].push_back(sum(fit.stats().at("diverging")).item<std::int32_t>());
    values_["ess"].push_back(ess);
    values_["ess_per_second"].push_back(ess / fit.seconds());
    values_["gradients"].push_back(static_cast<double>(fit.gradients()));
    values_["seconds"].push_back(fit.seconds());
  }

  [[nodiscard]] Json medians() const {
    Json::Object members;
    for (const auto& [name, values] : values_) members.emplace_back(name, median(values));
    return members;
  }

 private:
  std::map<std::string, Samples> values_;
};

}  // namespace

void take_first_step(const SamplingWorkload& workload) {
  const Posterior posterior = workload.make();
  const auto stop = [](const mcmc::Progress&) { return false; };
  static_cast<void>(
      mcmc::sample(posterior.log_density, posterior.parameters,
                   {.device = current_device(),
                    .reporting = {.progress = false, .warn = false, .monitor = stop}}));
}

Report measure_sampling(const SamplingWorkload& workload, const SamplingOptions& options,
                        Meter& meter) {
  const Posterior posterior = workload.make();
  meter.end_phase(kModel);

  const mcmc::Options whole{.chains = options.chains,
                            .warmup = options.warmup,
                            .draws = options.draws,
                            .device = meter.device(),
                            .reporting = {.progress = false, .warn = false}};
  const auto sample = [&](const mcmc::Options& changed) {
    return mcmc::sample(posterior.log_density, posterior.parameters, changed);
  };
  // With a step this long the first trajectory ends at once, whatever the model.
  mcmc::Options first = whole;
  first.warmup = 0;
  first.draws = 1;
  first.step_size = {1e3};
  meter.end_phase(kFirstStep, sample(first).compile_seconds());

  Results results;
  const double end = now() + kSecondsForSeeds;
  for (mcmc::Options seeded = whole; std::cmp_less(seeded.seed, options.seeds.value_or(kSeeds));
       ++seeded.seed) {
    const mcmc::Fit fit = sample(seeded);
    meter.add_stretch(fit.gradients(), fit.seconds());
    results.add(fit, posterior.parameters);
    if (!options.seeds && distributed::on_any_rank("bench", now() + fit.seconds() > end)) break;
  }

  mcmc::Options brief = whole;
  brief.reporting.monitor = [](const mcmc::Progress& so_far) {
    return so_far.seconds < kProfiledSeconds;
  };
  const Json settings = Json::object(
      {{"chains", options.chains}, {"warmup", options.warmup}, {"draws", options.draws}});
  // A kernel that runs once prepares the model's constants, and is no part of a gradient.
  return meter.finish(
      workload.name, settings, results.medians(), [&] { return sample(brief).gradients(); }, 2);
}

}  // namespace tindra::cli::bench
