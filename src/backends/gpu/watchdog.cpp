#include "backends/gpu/watchdog.h"

#include <cmath>

#include "backends/gpu/sweep/sweep.h"
#include "ir/attention.h"
#include "ir/convolution.h"

namespace tindra::gpu {
namespace {

using ir::Op;

// The multiply-adds a second of a multiprocessor with 64 lanes at 1 GHz, a quarter of them busy.
constexpr double kSlowRate = 16e9;
// How much quicker than that a vendor's product is on any card, as ours are on tensor cores.
constexpr double kTunedGain = 4;
constexpr double kStepSeconds = 4e-6;  // Of a sweep, however small.

double multiply_adds(const ir::Node& node) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  switch (node.op) {
    case Op::Matmul:
    case Op::BiasedMatmul:
    case Op::PackedMatmul: return real(node.size()) * real(node.inputs[0]->shape().back());
    case Op::MaskedMatmul:
      return std::sqrt(real(node.size()) * real(node.inputs[0]->size()) *
                       real(node.inputs[1]->size()));
    case Op::Convolution: return ir::convolution_of(node).multiply_adds();
    case Op::Attention:
    case Op::AttentionGrad: {
      const ir::Attention form = ir::attention_of(node);
      return (node.op == Op::Attention ? 1 : 4) * real(element_count(form.scores())) *
             real(form.width + form.value_width);
    }
    case Op::Sweep: {
      const Sweep s(node);
      int64_t each = 64 * s.units;
      for (const SweepStage& stage : s.stages)
        each += stage.products * stage.reads * stage.gives * s.units * s.units;
      return real(s.batch * s.steps) * real(each);
    }
    default: return 0;
  }
}

double seconds_for(double multiply_adds, bool is_double, const backend::DeviceProperties& card) {
  // Cards that drive displays have few units for float64.
  return multiply_adds * (is_double ? 16 : 1) / (kSlowRate * card.multiprocessors);
}

double seconds_for(const ir::Node& node, const backend::DeviceProperties& card) {
  const auto is_double = [](const ir::Value& x) { return x->dtype() == DType::Float64; };
  return seconds_for(multiply_adds(node), std::ranges::any_of(node.inputs, is_double), card);
}

double seconds_for(const backend::Loop& loop, const backend::DeviceProperties& card) {
  double total = 0;
  for (const backend::Instruction& each : loop.instructions) {
    const int cost = std::max(ir::element_cost(each.op), 2);
    total +=
        seconds_for(static_cast<double>(loop.size()) * cost, each.dtype == DType::Float64, card);
  }
  return total;
}

}  // namespace

int64_t launches_for_watchdog(const std::vector<backend::Part>& work,
                              const backend::DeviceProperties& properties) {
  if (properties.watchdog == 0) return 1;
  double seconds = 0;
  for (const backend::Part& part : work) {
    const backend::Task& task = *part.task;
    // A sweep that is too long for one launch has several at each step.
    if (task.node && task.node->op == Op::Sweep) return 1;
    seconds += seconds_for(task.loop, properties);
    if (task.node) seconds += seconds_for(*task.node, properties);
  }
  return std::max<int64_t>(1, std::llround(std::ceil(seconds / properties.watchdog)));
}

backend::Implementation mindful_of_watchdog(backend::Implementation implementation,
                                            const backend::DeviceProperties& properties) {
  if (properties.watchdog == 0) return implementation;
  implementation.refusal = [own = implementation.refusal, properties](const ir::Node& node) {
    double seconds = seconds_for(node, properties);
    if (node.op == Op::Sweep) {
      seconds += kStepSeconds * static_cast<double>(Sweep(node).steps);
    } else {
      seconds /= kTunedGain;
    }
    if (seconds > properties.watchdog)
      return std::string("one launch might trip the card's watchdog");
    return own ? own(node) : "";
  };
  return implementation;
}

}  // namespace tindra::gpu
