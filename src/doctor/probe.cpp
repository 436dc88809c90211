#include "doctor/probe.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "array/trace.h"
#include "backends/cpu/device.h"
#include "compiler/choose.h"
#include "core/format.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "transforms/legalise.h"

namespace tindra::health {
namespace {

using runtime::HostValue;
using runtime::HostValues;

ir::Graph trace_probe(const Probe& probe, bool widens) {
  const Trace trace;
  ir::Graph graph;
  ir::Values arguments;
  for (const HostValue& input : probe.inputs) {
    const ir::Value& x = graph.parameters.emplace_back(ir::parameter(input.type));
    arguments.push_back(widens && is_floating(x->dtype()) ? ir::cast(x, DType::Float64) : x);
  }
  graph.results = probe.function(arguments);
  transforms::legalise(graph.results);
  return graph;
}

// All as one graph, with the probe of each result in `owners`.
ir::Graph trace_probes(const Probes& probes, bool may_widen,
                       std::vector<const Probe*>* owners = nullptr) {
  ir::Graph whole;
  for (const Probe& probe : probes) {
    const ir::Graph graph = trace_probe(probe, may_widen && probe.widens);
    extend(whole.parameters, graph.parameters);
    extend(whole.results, graph.results);
    if (owners) owners->resize(whole.results.size(), &probe);
  }
  return whole;
}

// How far each element is from the one expected, as a multiple of what is allowed.
class Comparison {
 public:
  Comparison(const Probe& probe, const HostValue& got, const HostValue& expected,
             double least_epsilon)
      : probe_(probe),
        got_(got),
        expected_(expected),
        is_narrow_(got.type.dtype != DType::Float64) {
    double squares = 0;
    for (int64_t i = 0; probe.spread > 0 && i < got.type.size(); ++i)
      squares += std::pow(expected.at(i), 2);
    floor_ =
        probe.floor + probe.spread * std::sqrt(squares / std::max<int64_t>(got.type.size(), 1));
    share_ =
        is_narrow_ ? std::max(probe.units * FLT_EPSILON, least_epsilon) : probe.units * DBL_EPSILON;
    if (is_half(got.type.dtype) && probe.widens)
      share_ += got.type.dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
  }

  // Empty if all are right.
  [[nodiscard]] std::string detail() const {
    int64_t count = 0, worst = 0;
    double most = 1;
    for (int64_t i = 0; i < got_.type.size(); ++i) {
      const double excess = excess_at(i);
      count += excess > 1;
      if (excess > most) std::tie(most, worst) = std::pair(excess, i);
    }
    if (count == 0) return "";
    std::vector<std::string> operands;
    for (const HostValue& x : probe_.inputs) {
      if (probe_.spread == 0 && x.type.shape == got_.type.shape)
        operands.push_back(x.text_at(worst));
    }
    std::string text = cat(count, " of the ", got_.type.size(), " elements of ", got_.type,
                           " differ; the worst, at ", runtime::index_at(worst, got_.type.shape),
                           operands.empty() ? "" : " for " + join(operands), ", is ",
                           got_.text_at(worst), " and should be ", expected_.text_at(worst));
    if (!std::isfinite(most) || !is_floating(got_.type.dtype)) return text;
    return cat(text, formatted(", an error of {:.2g}", most * allowed_at(worst)),
               formatted(" where {:.2g} is allowed", allowed_at(worst)));
  }

 private:
  // A device may flush what is too small to be normal.
  [[nodiscard]] double allowed_at(int64_t i) const {
    return share_ * (std::abs(expected_.at(i)) + floor_) + 2 * (is_narrow_ ? FLT_MIN : DBL_MIN);
  }

  [[nodiscard]] double excess_at(int64_t i) const {
    if (!is_floating(got_.type.dtype)) {
      const std::size_t size = itemsize(got_.type.dtype);
      return got_.bytes.compare(i * size, size, expected_.bytes, i * size, size) == 0 ? 0
                                                                                      : HUGE_VAL;
    }
    const double got = got_.at(i);
    double expected = expected_.at(i);
    if (is_narrow_ && std::abs(expected) > FLT_MAX) expected *= HUGE_VAL;
    if (got == expected || (std::isnan(got) && std::isnan(expected))) return 0;
    return std::isfinite(got - expected) ? std::abs(got - expected) / allowed_at(i) : HUGE_VAL;
  }

  const Probe& probe_;
  const HostValue &got_, &expected_;
  bool is_narrow_;
  double floor_, share_;
};

Failure failure_of(const Probe& probe, std::string implementation, std::string detail) {
  const std::string inputs = join(probe.inputs, ", ", [](const HostValue& x) { return x.type; });
  return {probe.operation, std::move(implementation), inputs, std::move(detail)};
}

}  // namespace

std::string Failure::text() const {
  if (operation.empty()) return detail;
  return cat(operation, implementation.empty() ? "" : cat(" (", implementation, ")"), " is wrong",
             inputs.empty() ? "" : " for ", inputs, ": ", detail);
}

const backend::Implementation* implementation_for(const Probe& probe,
                                                  const backend::Device& device) {
  if (!probe.replaceable) return nullptr;
  ir::Values results = trace_probe(probe, false).results;
  // Only a recurrence's expansion has sweeps.
  if (probe.replaceable == ir::Op::Sweep)
    results = compiler::choose_implementations(results, device).results;
  for (const ir::Value& node : ir::topological_order(results)) {
    if (node->op == *probe.replaceable) return compiler::implementation_for(*node, device);
  }
  return nullptr;
}

bool takes_probe(const backend::Implementation& implementation, const Probe& probe) {
  const ir::Values nodes = ir::topological_order(trace_probe(probe, false).results);
  return std::ranges::any_of(nodes, [&](const ir::Value& node) {
    return node->op == probe.replaceable &&
           (!implementation.refusal || implementation.refusal(*node).empty());
  });
}

void request_kernels(const Probes& probes, backend::Device& device) {
  const runtime::Executable unused(trace_probes(probes, false), {}, device);
}

std::vector<Failure> run_probes(const Probes& probes, backend::Device& device) {
  std::vector<const Probe*> owners;  // Of each result.
  const ir::Graph own = trace_probes(probes, false, &owners), wide = trace_probes(probes, true);
  std::vector<const HostValue*> inputs;
  for (const Probe& probe : probes)
    for (const HostValue& input : probe.inputs) inputs.push_back(&input);
  const std::unique_ptr<backend::Device> cpu = cpu::make_device();
  const HostValues expected = runtime::Trial(wide, *cpu).run(inputs);
  runtime::Trial trial(own, device);

  const auto compare = [&](const HostValues& got, bool is_replay) {
    std::vector<Failure> failures;
    const Probe* last = nullptr;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const Probe& probe = *owners[i];
      // TF32 keeps ten bits of each factor.
      const double least_epsilon = device.properties().uses_tf32 && probe.spread > 0 ? 0.02 : 0;
      std::string detail =
          &probe == last ? "" : Comparison(probe, got[i], expected[i], least_epsilon).detail();
      if (detail.empty()) continue;
      const backend::Implementation* used = implementation_for(probe, device);
      failures.push_back(failure_of(probe,
                                    is_replay ? kReplay
                                    : used    ? used->name
                                              : "",
                                    std::move(detail)));
      last = &probe;
    }
    return failures;
  };
  std::vector<Failure> failures = compare(trial.run(inputs), false);
  if (!failures.empty() || trial.executable().waits()) return failures;
  failures = compare(trial.run(inputs, true), true);
  failures.resize(std::min<std::size_t>(failures.size(), 1));
  return failures;
}

}  // namespace tindra::health
