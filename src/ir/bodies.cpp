#include "ir/bodies.h"

#include <algorithm>

namespace tindra::ir {

std::unordered_set<const Node*> dependents(const Values& sources, const Values& results) {
  std::unordered_set<const Node*> varying;
  std::uint64_t oldest = UINT64_MAX;
  for (const Value& source : sources) {
    varying.insert(source.get());
    oldest = std::min(oldest, source->serial);
  }
  const auto is_older = [&](const Node& node) { return node.serial < oldest; };
  for (const Value& node : topological_order(results, is_older)) {
    if (std::ranges::any_of(node->inputs,
                            [&](const Value& x) { return varying.contains(x.get()); })) {
      varying.insert(node.get());
    }
  }
  return varying;
}

Closure close_body(const Values& parameters, const Values& results) {
  Values sources = parameters;
  // The host may answer otherwise at each iteration.
  const auto is_older = [&](const Node& node) {
    return parameters.empty() || node.serial < parameters[0]->serial;
  };
  for (const Value& node : topological_order(results, is_older))
    if (node->op == Op::Callback && !is_older(*node)) sources.push_back(node);
  const auto varying = dependents(sources, results);
  // Constants and views cost nothing inside the loop, but would be copied outside it. A slice stays
  // outside, so that its cotangent is padded once instead of at every iteration.
  return close_over(parameters, results, [&](const Node& node) {
    return !varying.contains(&node) && !generated_source(node) &&
           (!is_view(node.op) || node.op == Op::Slice);
  });
}

}  // namespace tindra::ir
