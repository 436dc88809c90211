#include "transforms/cell_passes.h"

#include <algorithm>
#include <unordered_set>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "transforms/autodiff.h"

namespace tindra::transforms {

using namespace ir;

CellPasses split_cell(const Graph& cell, const RecurrenceSizes& sizes) {
  const Values seeds = parameters_like(cell.results);
  const Values pulled =
      with_zeros(pull_back(cell.results, seeds, cell.parameters), cell.parameters);

  const Values order = topological_order(joined(cell.parameters, cell.results));
  std::unordered_set<const Node*> forward;
  for (const Value& node : order) forward.insert(node.get());
  const auto is_forward = [&](const Node& node) { return forward.contains(&node); };
  std::unordered_set<const Node*> needed;
  for (const Value& node : topological_order(pulled, is_forward)) needed.insert(node.get());

  const Values given = part(cell.parameters, 2 * sizes.gates);
  std::unordered_set<const Node*> known;
  for (const Value& node : given) known.insert(node.get());
  // Only floats are saved, so for any other value the backward pass needs its inputs instead.
  for (const Value& node : Values(order.rbegin(), order.rend())) {
    if (node->dtype() == sizes.dtype || !needed.erase(node.get())) continue;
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
  CellPasses passes;
  passes.forward = {cell.parameters, joined(cell.results, saved)};
  passes.backward = {joined(restored, given, seeds), substitute(pulled, saved, restored)};
  passes.saved = std::ssize(saved);
  passes.gates_share_cotangents =
      part(pulled, 0, sizes.gates) == part(pulled, sizes.gates, sizes.gates);
  return passes;
}

}  // namespace tindra::transforms
