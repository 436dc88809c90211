#include "transforms/fusion/iteration.h"

#include "core/text.h"
#include "core/vectors.h"
#include "transforms/batching.h"

namespace tindra::transforms {

using namespace ir;

std::string kind_of(const Node& node) {
  if (node.op == Op::Custom) return "a custom_vjp";
  if (node.body) return "another loop";
  const std::string_view name = op_name(node.op);
  return cat(name.find_first_of("aeiou") == 0 ? "an " : "a ", name);
}

Iteration::Iteration(const ScanLayout& layout, const Values& first, const Values& inputs,
                     const Values& parameters, const Values& results)
    : length(layout.length),
      reverse(layout.reverse),
      initial(first),
      carries(part(parameters, 0, first.size())),
      next(part(results, 0, first.size())),
      outputs(part(results, first.size())) {
  std::uint64_t oldest = UINT64_MAX;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    depends_[parameters[i].get()] = i < carries.size() ? CarrySet{1} << i : 0;
    if (i >= carries.size()) give(parameters[i], inputs[i - carries.size()]);
    oldest = std::min(oldest, parameters[i]->serial);
  }
  const auto is_older = [&](const Node& node) { return node.serial < oldest; };
  for (const Value& node : topological_order(results, is_older)) {
    for (const Value& input : node->inputs) {
      if (varies(input)) depends_[node.get()] |= carries_in(input);
    }
    if (varies(node)) order.push_back(node);
  }
}

Value Iteration::stacked(const Value& x) {
  if (!varies(x)) return repeated(x, length);
  const auto is_done = [&](const Node& node) {
    return stacks_.contains(&node) || !depends_.contains(&node);
  };
  for (const Value& node : topological_order({x}, is_done)) {
    if (is_done(*node)) continue;
    if (!can_batch(node->op)) throw Unfusable{cat("its body holds ", kind_of(*node))};
    if (!is_view(node->op)) stacked_bytes += node->type.bytes();
    Values stacks;
    for (const Value& input : node->inputs)
      stacks.push_back(varies(input) ? stacks_.at(input.get()) : nullptr);
    give(node, batch(*node, stacks, length));
  }
  return stacks_.at(x.get());
}

}  // namespace tindra::transforms
