#include <algorithm>
#include <set>
#include <unordered_set>

#include "compiler/in_place/rewrites.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scatter.h"

namespace tindra::compiler {
namespace {

using namespace ir;
using Nodes = std::unordered_set<const Node*>;

const Value& below_reshapes(const Value& x) {
  return x->op == Op::Reshape ? below_reshapes(x->inputs[0]) : x;
}

// The one bool by which `node` chooses, or null.
Value flag_of(const Node& node) {
  if (node.op != Op::Select) return nullptr;
  const Value& condition = node.inputs[0];
  const Value& flag = condition->op == Op::Broadcast ? condition->inputs[0] : condition;
  return flag->size() == 1 ? below_reshapes(flag) : nullptr;
}

// The scatters that lead from `old` to `updated`. None, if anything else is on the way.
Values scatters_between(const Value& old, const Value& updated) {
  Values scatters;
  for (Value x = below_reshapes(updated); x != below_reshapes(old);
       x = below_reshapes(x->inputs[0])) {
    if (x->op != Op::Scatter) return {};
    scatters.push_back(x);
  }
  return scatters;
}

// What still matters when the choices by `flag` do not take their operand `side`.
Nodes needed_otherwise(const Values& results, const Values& order, const Value& flag,
                       std::size_t side) {
  Nodes needed;
  for (const Value& result : results) needed.insert(result.get());
  for (auto each = order.rbegin(); each != order.rend(); ++each) {
    const Node& node = **each;
    if (!needed.contains(&node) && node.op != Op::CheckIndex && !node.body &&
        !has(node.op, kHasEffects))
      continue;
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      if (i != side || flag_of(node) != flag) needed.insert(node.inputs[i].get());
  }
  return needed;
}

// The choices by `flag` that can give way to their operand `side`, and the scatters behind them.
Nodes movable(const Values& results, const Values& order, const Value& flag, std::size_t side) {
  const Nodes needed = needed_otherwise(results, order, flag, side);
  Nodes found;
  for (const Value& node : order) {
    if (flag_of(*node) != flag) continue;
    const Values scatters = scatters_between(node->inputs[3 - side], node->inputs[side]);
    const auto is_needed = [&](const Value& x) { return needed.contains(x.get()); };
    if (scatters.empty() || std::ranges::any_of(scatters, is_needed)) continue;
    for (const Value& scatter : scatters) found.insert(scatter.get());
    found.insert(node.get());
  }
  return found;
}

// The flag is needed either way, so it depends on none of `nodes`.
Values with_flag_in_offsets(const Values& results, const Nodes& nodes, const Value& flag,
                            std::size_t side) {
  return rewrite(results, [&](const Value& old, const Value& node) -> Values {
    if (!nodes.contains(old.get())) return {};
    if (old->op == Op::Select) return {node->inputs[side]};
    const Value &offsets = node->inputs[2], none = like(offsets, -1);
    const Value holds = broadcast(reshape(flag, {}), offsets->shape());
    return {
        scatter_blocks(node->inputs[0], node->inputs[1],
                       side == 1 ? select(holds, offsets, none) : select(holds, none, offsets))};
  });
}

// For the first flag that allows it.
Values by_one_flag(const Values& results) {
  const Values order = topological_order(results);
  std::set<std::pair<const Node*, std::size_t>> tried;
  for (const Value& node : order) {
    const Value flag = flag_of(*node);
    for (std::size_t side = 1; flag && side <= 2; ++side) {
      if (scatters_between(node->inputs[3 - side], node->inputs[side]).empty() ||
          !tried.emplace(flag.get(), side).second)
        continue;
      if (const Nodes nodes = movable(results, order, flag, side); !nodes.empty())
        return with_flag_in_offsets(results, nodes, flag, side);
    }
  }
  return results;
}

}  // namespace

Values scatter_conditionally(const Values& results) {
  for (Values current = results;;) {
    Values next = by_one_flag(current);
    if (next == current) return current;
    current = std::move(next);
  }
}

}  // namespace tindra::compiler
