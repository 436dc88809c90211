#include "transforms/cell_passes.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "transforms/autodiff.h"

namespace tindra::transforms {

using namespace ir;

std::vector<int> first_phases(const Graph& graph, const std::vector<int>& known) {
  NodeMap<int> phase;
  for (std::size_t i = 0; i < known.size(); ++i) phase[graph.parameters[i].get()] = known[i];
  for (const Value& node : topological_order(graph.results)) {
    int& latest = phase[node.get()];
    for (const Value& input : node->inputs) latest = std::max(latest, phase[input.get()]);
  }
  std::vector<int> phases;
  for (const Value& result : graph.results) phases.push_back(phase[result.get()]);
  return phases;
}

bool only_sums(const Graph& graph, std::size_t first, std::size_t second) {
  NodeMap<std::vector<const Node*>> users;
  for (const Value& result : graph.results) users[result.get()].push_back(nullptr);
  for (const Value& node : topological_order(graph.results)) {
    for (const Value& input : node->inputs) users[input.get()].push_back(node.get());
  }
  const auto whole_sum = [&](const Node* term) {
    while (users[term].size() == 1 && users[term][0] && users[term][0]->op == Op::Add)
      term = users[term][0];
    return term;
  };
  return whole_sum(graph.parameters[first].get()) == whole_sum(graph.parameters[second].get());
}

std::vector<Product> products_of(const Graph& cell, const RecurrenceLayout& s) {
  const Values vectors = part(cell.results, s.states + s.outputs);
  std::vector<int> numbers(s.inputs + s.gates);
  std::iota(numbers.begin() + s.inputs, numbers.end(), 1);
  // For each vector, how many gates must come before it.
  const std::vector<int> awaited = first_phases({cell.parameters, vectors}, numbers);

  std::vector<Product> products;
  for (int64_t first = 0, stage = 0, end = 0; first < s.gates; first = end, ++stage) {
    if (awaited[first] > first) fail("recurrence: a gate depends on itself or on a later one");
    while (end < s.gates && awaited[end] <= first) ++end;
    int64_t each = end - first;
    for (int64_t g = first + 1; g < end; ++g) {
      if (vectors[g] != vectors[g - 1]) each = std::gcd(each, g - first);
    }
    for (int64_t g = first; g < end; g += each)
      products.push_back({vectors[g], g, each, static_cast<int>(stage)});
  }
  return products;
}

CellPasses split_cell(const Graph& cell, const RecurrenceLayout& s) {
  CellPasses passes{.products = products_of(cell, s)};
  Values vectors;
  for (const Product& product : passes.products) {
    vectors.push_back(product.vector);
    passes.stages = product.stage + 1;
  }
  const Values results = joined(part(cell.results, 0, s.states + s.outputs), vectors);
  const Values seeds = parameters_like(results);
  const Values pulled = joined(
      with_zeros(pull_back(results, seeds, cell.parameters, Slopes::FromResults), cell.parameters),
      vectors);

  const Values order = topological_order(joined(cell.parameters, cell.results));
  std::unordered_set<const Node*> forward;
  for (const Value& node : order) forward.insert(node.get());
  const auto is_forward = [&](const Node& node) { return forward.contains(&node); };
  std::unordered_set<const Node*> needed;
  for (const Value& node : topological_order(pulled, is_forward)) needed.insert(node.get());

  const Values given = part(cell.parameters, s.inputs + s.gates);
  std::unordered_set<const Node*> known;
  for (const Value& node : given) known.insert(node.get());
  // Only floats are saved, so for any other value the backward pass needs its inputs instead.
  for (const Value& node : Values(order.rbegin(), order.rend())) {
    if (node->dtype() == s.dtype || !needed.erase(node.get())) continue;
    for (const Value& input : node->inputs) needed.insert(input.get());
  }
  Values saved;
  for (const Value& node : order) {
    const bool computable =
        node->op != Op::Parameter &&
        std::ranges::all_of(node->inputs, [&](const Value& x) { return known.contains(x.get()); });
    if (computable) {
      known.insert(node.get());
    } else if (needed.contains(node.get()) && known.insert(node.get()).second) {
      saved.push_back(node);
    }
  }

  const Values restored = parameters_like(saved);
  passes.forward = {cell.parameters, joined(results, saved)};
  passes.backward = {joined(restored, given, seeds), substitute(pulled, saved, restored)};
  passes.saved = std::ssize(saved);
  return passes;
}

}  // namespace tindra::transforms
