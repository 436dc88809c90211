#include "compiler/recompute.h"

#include <algorithm>

#include "core/float16.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// In additions. A GPU does about so many while it writes an element and reads it again.
constexpr int kMostCost = 64;

struct Origin {
  const Node* base;  // The only large array that the node is a function of, or null for none.
  int cost = 0;      // Of the way from there.
};

bool keeps_positions(const Node& node) {
  return node.op == Op::Reshape ||
         (is_elementwise(node.op) && node.op != Op::CheckIndex && node.op != Op::Barrier);
}

Origin origin_of(const Node& node, NodeMap<Origin>& known) {
  if (node.op == Op::Broadcast) return {nullptr};
  // What has just been rounded is the cheapest thing to keep.
  if (!keeps_positions(node) || (node.op == Op::Cast && is_half(node.dtype()))) return {&node};
  Origin origin{nullptr};
  for (const Value& input : node.inputs) {
    const auto [base, cost] = known[input.get()];
    if (base && origin.base && base != origin.base) return {&node};
    if (base) origin = {base, std::max(origin.cost, cost)};
  }
  if (node.op != Op::Reshape) origin.cost += element_cost(node.op);
  return origin.cost <= kMostCost ? origin : Origin{&node};
}

}  // namespace

NodeSet worth_recomputing(const Values& results, const Groups& groups,
                          const backend::DeviceProperties& properties) {
  const Values order = topological_order(results);
  NodeMap<Origin> origins;
  for (const Value& node : order) {
    if (node->size() > properties.launch_cost) origins[node.get()] = origin_of(*node, origins);
  }
  // What something other than a loop over its own positions needs stays in memory.
  NodeSet whole;
  const auto need = [&](const Node* node) {
    for (whole.insert(node); node->op == Op::Reshape; whole.insert(node))
      node = node->inputs[0].get();
  };
  for (const Value& result : results) need(result.get());
  for (const Value& node : order) {
    if (keeps_positions(*node) || node->op == Op::Reduce) continue;
    for (const Value& input : node->inputs) need(input.get());
  }

  const auto is_optional = [&](const Node* node) {
    const Node* base = origins[node].base;
    return base && base != node && !whole.contains(node);
  };
  NodeMap<int64_t> saved;
  for (const auto& [node, buffer] : groups.stored) {
    if (is_optional(node)) saved[origins[node].base] += node->type.bytes();
  }
  NodeSet recomputed;
  for (auto each = order.rbegin(); each != order.rend(); ++each) {
    const Node* node = each->get();
    if (!is_optional(node)) continue;
    // One that is stored anyway costs only its reading.
    const Node* base = origins[node].base;
    const bool gains = saved[base] + groups.stored.contains(base) > base->type.bytes();
    if (gains && groups.stored.contains(node)) recomputed.insert(node);
    for (const Value& input : recomputed.contains(node) ? node->inputs : Values{}) {
      if (is_optional(input.get())) recomputed.insert(input.get());
    }
  }
  return recomputed;
}

}  // namespace tindra::compiler
