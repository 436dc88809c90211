#include "mcmc/costs.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/graph.h"
#include "ir/recurrence.h"
#include "ir/scan.h"

namespace tindra::mcmc {
namespace {

using namespace ir;

constexpr double kHeavyWork = 1 << 15;
constexpr int64_t kHeavySize = 1 << 12;
constexpr double kGuessedIterations = 32;  // Of a loop that decides for itself.

// Of one chain.
struct Tally {
  double operations = 0;
  double work = 0;    // In additions.
  double stages = 0;  // That must follow one another, where element-wise work makes none.
  double rounds = 0;  // Within a stage, that must follow one another too.
};

Tally tally(const Graph& graph);

Tally tally(const Node& node) {
  const auto size = [](const Value& x) { return static_cast<double>(x->size()); };
  if (node.op == Op::Recurrence || node.op == Op::RecurrenceGrad) {
    const RecurrenceLayout s = recurrence_layout(node);
    const auto steps = static_cast<double>(s.steps);
    return {30 * steps, steps * static_cast<double>(s.batch * s.units * s.gates * (s.units + 16)),
            1, 4 * steps};
  }
  if (node.body) {
    const double iterations = node.op == Op::Scan
                                  ? static_cast<double>(node.as<ScanLayout>().length)
                                  : kGuessedIterations;
    const Tally iteration = tally(*node.body);
    return {iterations * (iteration.operations + 4), iterations * iteration.work,
            iterations * (iteration.stages + 2), iterations * iteration.rounds};
  }
  if (node.inputs.empty() || is_view(node.op) || node.op == Op::Get) return {};
  if (is_linalg(node.op)) {
    const auto order = static_cast<double>(node.inputs[0]->shape()[1]);
    return {16, size(node.inputs.back()) * order / 2, 1, 2 * order};
  }
  const auto own = static_cast<double>(node.size());
  if (node.op == Op::Matmul) return {16, own * static_cast<double>(node.inputs[0]->shape()[2]), 1};
  if (is_elementwise(node.op) || node.op == Op::Gather || node.op == Op::Concat)
    return {1, own * element_cost(node.op)};
  return {2, std::max(own, size(node.inputs[0])), 1};
}

Tally tally(const Graph& graph) {
  Tally total;
  NodeMap<double> stages;
  for (const Value& node : topological_order(graph.results)) {
    const Tally own = tally(*node);
    double before = 0;
    for (const Value& input : node->inputs) before = std::max(before, stages[input.get()]);
    total.stages = std::max(total.stages, stages[node.get()] = before + own.stages);
    total.operations += own.operations;
    total.work += own.work;
    total.rounds += own.rounds;
  }
  return total;
}

// Data that does not fit the nearest cache is read twice a gradient: by each chain that runs whole,
// but once for all that run together.
double reading_time(const Graph& graph, double cache_bytes, double bytes_a_microsecond) {
  double bytes = 0;
  for (const Value& parameter : graph.parameters)
    bytes += static_cast<double>(parameter->type.bytes());
  return bytes > cache_bytes ? 2 * bytes / bytes_a_microsecond : 0;
}

}  // namespace

int64_t widest(const Graph& graph) {
  int64_t most = 1;
  for (const Value& node : topological_order(graph.results)) {
    if (node->body) most = std::max(most, widest(*node->body));
    if (node->op != Op::Parameter && !is_view(node->op)) most = std::max(most, node->size());
    if (node->op == Op::Reduce || node->op == Op::Matmul)
      most =
          std::max(most, node->inputs[0]->size() / (node->op == Op::Matmul ? node->shape()[1] : 1));
  }
  return most;
}

bool is_heavy(const Node& node) {
  if (node.body && node.op != Op::Recurrence && node.op != Op::RecurrenceGrad) {
    const Values inside = topological_order(node.body->results);
    return std::ranges::any_of(inside, [](const Value& x) { return is_heavy(*x); });
  }
  const Tally own = tally(node);
  const auto is_large = [](const Value& x) { return x->size() > kHeavySize; };
  return own.work > kHeavyWork ||
         (own.work > 0 && (node.size() > kHeavySize ||
                           (own.stages > 0 && std::ranges::any_of(node.inputs, is_large))));
}

Costs cpu_costs(const Graph& graph, int64_t chains, int threads) {
  const Tally one = tally(graph);
  const double reading = reading_time(graph, 1 << 20, 8e3);
  const auto count = static_cast<double>(chains);
  // Bytecode fuses nothing, which tells once its arrays are too large for the cache.
  const double unfused = widest(graph) > 1 << 15 ? 3 : 1;
  return {static_cast<double>(ceil_div(chains, threads)) *
              (0.2 + 0.004 * one.operations + 2e-4 * unfused * one.work + reading),
          // Fast chains wait for the slowest at the end.
          1.25 * (2 * one.stages + 0.1 * one.operations + 0.2 * count +
                  (2e-4 * one.work * count + reading) / threads)};
}

Costs gpu_costs(const Graph& graph, int64_t chains, int multiprocessors) {
  const Tally one = tally(graph);
  const double crowding = static_cast<double>(chains) / multiprocessors;
  const double work = 4e-5 * one.work;
  return {std::max(1.0, crowding / 2) * (2 + 0.2 * (one.stages + one.rounds) + work) +
              std::max(1.0, crowding) * reading_time(graph, 1 << 17, 3e4),
          6 + 2.5 * one.stages + 0.2 * one.rounds + work * crowding / 2};
}

}  // namespace tindra::mcmc
