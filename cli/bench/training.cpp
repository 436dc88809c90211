#include "bench/training.h"

#include <algorithm>

#include "distributed/host_collectives.h"
#include "tindra/distributed.h"
#include "tindra/transforms.h"

namespace tindra::cli::bench {
namespace {

constexpr double kWarmupSeconds = 0.2, kTimedSeconds = 1;
constexpr std::int64_t kFewestSteps = 5, kMostSteps = 100'000, kMostProfiledSteps = 50;
// The host waits for the device after each stretch, which weighs on a short one.
constexpr double kStretchSeconds = 0.02;
constexpr std::int64_t kFewestStretches = 3, kMostStretches = 10;

// Takes some steps and waits for them. Returns the loss, if there is one.
using Stepper = std::function<std::optional<double>(std::int64_t steps)>;

nn::Optimizer make_optimizer(const std::string& name, const TrainingWorkload& workload) {
  const Json settings = Json::object(
      {{"learning_rate", workload.learning_rate}, {"weight_decay", workload.weight_decay}});
  if (name == "momentum") return {"sgd", settings.with("momentum", 0.9).with("nesterov", true)};
  return {name, settings};
}

Stepper trainer(const Network& network, const nn::Optimizer& optimizer) {
  network.model.compile(optimizer, network.loss, network.metrics);
  return [&network](std::int64_t steps) {
    return network.model.train_on_batch(network.x, network.y,
                                        {network.sample_weight, steps})["loss"];
  };
}

Stepper predictor(const Network& network, const Device& device) {
  const Compiled forward =
      jit([&network](const Arrays& x) { return Arrays{network.model(distributed::split(x[0]))}; });
  return [&network, forward, device](std::int64_t steps) {
    std::ignore = forward.repeat({network.x}, steps);
    device.synchronize();
    return std::nullopt;
  };
}

// Computes the batch and the initial weights. Returns the number of parameters.
std::int64_t initialise(const Network& network) {
  Arrays arrays{network.x, network.y};
  if (network.sample_weight) arrays.push_back(*network.sample_weight);
  std::int64_t parameters = 0;
  for (const Variable& weight : network.model.weights())
    parameters += arrays.emplace_back(weight.value()).size();
  evaluate(arrays);
  return parameters;
}

// The first step is behind, and counts as one. Returns the seconds of a step, if it takes any.
std::optional<double> warm_up(const Stepper& step, std::optional<std::int64_t> steps) {
  const auto timed = [&](std::int64_t count) {
    const double start = now();
    step(count);
    return (now() - start) / static_cast<double>(count);
  };
  if (steps) return *steps > 1 ? std::optional(timed(*steps - 1)) : std::nullopt;
  const double end = now() + kWarmupSeconds;
  for (std::int64_t count = 1;; count *= 2) {
    const double seconds = timed(count);
    if (distributed::on_any_rank("bench", now() >= end)) return seconds;
  }
}

std::int64_t fitting(double seconds, double each, std::int64_t least, std::int64_t most) {
  return std::clamp(static_cast<std::int64_t>(seconds / each), least, most);
}

}  // namespace

void take_first_step(const TrainingWorkload& workload) {
  const Network network = workload.make(workload.batch_size);
  const Stepper step = trainer(network, make_optimizer(workload.optimizer, workload));
  initialise(network);
  step(1);
}

Report measure_training(const TrainingWorkload& workload, const TrainingOptions& options,
                        Meter& meter) {
  const std::int64_t batch_size = options.batch_size.value_or(workload.batch_size);
  const std::string optimizer = options.optimizer.value_or(workload.optimizer);
  const Network network = workload.make(batch_size);
  const Stepper step = options.forward_only ? predictor(network, meter.device())
                                            : trainer(network, make_optimizer(optimizer, workload));
  const std::int64_t parameters = initialise(network);
  meter.end_phase(kModel);

  const std::optional<double> first_loss = step(1);
  const double first_seconds = meter.end_phase(kFirstStep);

  // The ranks must take the same number of steps.
  const double guess = distributed::from_first_rank(
      "bench", warm_up(step, options.warmup_steps ? options.warmup_steps : workload.warmup_steps)
                   .value_or(first_seconds));
  const std::int64_t steps = options.steps.value_or(
      workload.steps.value_or(fitting(kTimedSeconds, guess, kFewestSteps, kMostSteps)));
  const std::int64_t stretches =
      std::min(steps, fitting(static_cast<double>(steps) * guess, kStretchSeconds, kFewestStretches,
                              kMostStretches));
  std::optional<double> last_loss;
  for (std::int64_t i = 0; i < stretches; ++i) {
    const std::int64_t count = (steps + i) / stretches;
    const double start = now();
    last_loss = step(count);
    meter.add_stretch(count, now() - start);
  }

  const Json settings =
      Json::object({{"batch_size", batch_size},
                    {"optimizer", options.forward_only ? Json() : Json(optimizer)},
                    {"forward_only", options.forward_only}});
  const Json results = Json::object(
      {{"parameters", parameters}, {"first_loss", first_loss}, {"last_loss", last_loss}});
  return meter.finish(workload.name, settings, results, [&] {
    const std::int64_t count = std::clamp<std::int64_t>(steps / 10, 1, kMostProfiledSteps);
    step(count);
    return count;
  });
}

}  // namespace tindra::cli::bench
