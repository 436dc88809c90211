#include "transforms/autodiff.h"

#include <algorithm>
#include <unordered_set>

#include "core/interrupts.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "transforms/cotangent.h"
#include "transforms/legalise.h"

namespace tindra::transforms {

using namespace ir;

namespace {

thread_local bool pushing_forward = false;

struct Activity {
  Values order;
  std::unordered_set<const Node*> sources;
  std::unordered_set<const Node*> active;  // Floats that depend on an input.
};

Activity find_activity(const Values& outputs, const Values& inputs) {
  Activity found;
  std::uint64_t oldest = UINT64_MAX;
  for (const Value& input : inputs) {
    found.sources.insert(input.get());
    if (is_floating(input->dtype())) found.active.insert(input.get());
    oldest = std::min(oldest, input->serial);
  }
  const auto is_active = [&](const Value& node) { return found.active.contains(node.get()); };
  found.order = topological_order(outputs, [&](const Node& node) {
    return node.serial < oldest || found.sources.contains(&node);
  });
  for (const Value& node : found.order) {
    const bool smooth = has_several_results(node->op) ||
                        (is_floating(node->dtype()) && node->op != Op::StopGradient);
    if (smooth && std::ranges::any_of(node->inputs, is_active)) found.active.insert(node.get());
  }
  return found;
}

class ForwardScope {
 public:
  ForwardScope() : outer_(std::exchange(pushing_forward, true)) {}
  ~ForwardScope() { pushing_forward = outer_; }
  ForwardScope(const ForwardScope&) = delete;
  ForwardScope& operator=(const ForwardScope&) = delete;

 private:
  bool outer_;
};

}  // namespace

Value add_cotangents(const Value& a, const Value& b) {
  if (a && b) return binary(Op::Add, a, b);
  return a ? a : b;
}

Values with_zeros(Values cotangents, const Values& primals) {
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    if (!cotangents[i]) cotangents[i] = like(primals[i], 0);
  }
  return cotangents;
}

Values pull_back(const Values& outputs, const Values& cotangents, const Values& inputs,
                 Slopes slopes) {
  legalise(outputs);  // A recurrence's backward pass is derived from its fused cell.
  auto [order, sources, active] = find_activity(outputs, inputs);
  const auto is_active = [&found = active](const Value& node) {
    return found.contains(node.get());
  };

  NodeMap<Cotangent> totals;
  NodeMap<Values> result_totals;
  // Of each node, with their cotangents.
  NodeMap<std::vector<std::pair<Value, Cotangent>>> slices;
  const auto add_to = [&](const Value& node, const Cotangent& cotangent) {
    if (!cotangent.value || !is_active(node)) return;
    Cotangent& total = totals[node.get()];
    total = total + cotangent;
  };
  // What an iteration of a loop rules out reaches the iterations before it, and the loop's
  // operands, as zeros.
  const auto add_all = [&](const Values& nodes, const Values& given, bool may_be_ruled_out) {
    for (std::size_t i = 0; i < given.size(); ++i)
      add_to(nodes.at(i),
             may_be_ruled_out ? with_inferred_use(nodes[i], given[i]) : Cotangent{given[i]});
  };
  add_all(outputs, cotangents, rules_out(order));

  std::ranges::reverse(order);
  for (const Value& node : order) {
    if (auto found = slices.extract(node.get())) add_to(node, pull_through_slices(found.mapped()));
    if (sources.contains(node.get())) continue;
    check_for_interrupt();
    if (const auto found = result_totals.find(node.get()); found != result_totals.end()) {
      std::vector<bool> wanted;
      for (const Value& input : node->inputs) wanted.push_back(is_active(input));
      add_all(node->inputs, derivatives(node, found->second, wanted),
              node->op == Op::Scan && rules_out(topological_order(node->body->results)));
    }
    const Cotangent cotangent = totals[node.get()];
    if (!cotangent.value) continue;
    if (node->op == Op::Slice && node->size() > 0) {
      slices[node->inputs[0].get()].emplace_back(node, cotangent);
      continue;
    }
    if (node->op == Op::Get) {
      Values& all = result_totals[node->inputs[0].get()];
      all.resize(node->inputs[0]->results.size());
      all[node->as<Pick>().result] = add_cotangents(all[node->as<Pick>().result], cotangent.value);
      continue;
    }
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (is_active(node->inputs[i]))
        add_to(node->inputs[i], pull_through(node, cotangent, i, slopes));
    }
  }

  Values results;
  for (const Value& input : inputs) results.push_back(totals[input.get()].value);
  return results;
}

// The pull-back is linear in its cotangents, so its own pull-back is its transpose.
Values push_forward(const Values& outputs, const Values& inputs, const Values& tangents) {
  Values seeds, pulled, directions;
  for (const Value& output : outputs) seeds.push_back(unary(Op::Copy, like(output, 0)));
  {
    const ForwardScope scope;
    const Values all = pull_back(outputs, seeds, inputs);
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!all[i]) continue;
      pulled.push_back(all[i]);
      directions.push_back(tangents.at(i));
    }
  }
  return with_zeros(pull_back(pulled, directions, seeds), outputs);
}

bool is_pushing_forward() { return pushing_forward; }

std::vector<bool> are_active(const Values& outputs, const Values& inputs) {
  const Activity found = find_activity(outputs, inputs);
  std::vector<bool> flags;
  for (const Value& output : outputs) flags.push_back(found.active.contains(output.get()));
  return flags;
}

}  // namespace tindra::transforms
