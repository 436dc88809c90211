#include "mcmc/split.h"

#include <algorithm>
#include <unordered_set>

#include "core/vectors.h"
#include "ir/builder.h"
#include "mcmc/costs.h"
#include "transforms/batching.h"

namespace tindra::mcmc {
namespace {

using namespace ir;
using Nodes = std::unordered_set<const Node*>;

bool has_input_in(const Node& node, const Nodes& nodes) {
  return std::ranges::any_of(node.inputs, [&](const Value& x) { return nodes.contains(x.get()); });
}

// What is heavy, or lies between two things that are.
Nodes middle_of(const Values& order, const Nodes& varying) {
  Nodes heavy, after, before, middle;
  for (const Value& node : order) {
    if (varying.contains(node.get()) && is_heavy(*node)) heavy.insert(node.get());
    if (heavy.contains(node.get()) || has_input_in(*node, after)) after.insert(node.get());
  }
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (!heavy.contains(node->get()) && !before.contains(node->get())) continue;
    if (after.contains(node->get())) middle.insert(node->get());
    for (const Value& input : (*node)->inputs) before.insert(input.get());
  }
  for (const Value& node : order) {
    if (node->op == Op::Get && has_input_in(*node, middle)) middle.insert(node.get());
  }
  return middle;
}

// What passes between the parts is never a view, which may be a large broadcast.
const Value& viewed(const Value& x) { return is_view(x->op) ? viewed(x->inputs[0]) : x; }

Graph between(const Values& inputs, const Values& results, const Values& constants) {
  const Values parameters = parameters_like(inputs);
  return {joined(parameters, constants), substitute(results, inputs, parameters)};
}

}  // namespace

Split split_model(const WithConstants& model, int64_t chains, bool whole) {
  const Graph& graph = model.graph;
  const Values order = topological_order(graph.results);
  const Nodes varying = varying_nodes(model, graph.results);
  const Nodes middle = whole ? Nodes() : middle_of(order, varying);

  Values sent, returned;
  for (const Value& node : order) {
    if (is_view(node->op) || !middle.contains(node.get())) continue;
    for (const Value& input : node->inputs) {
      const Value& source = viewed(input);
      if (varying.contains(source.get()) && !middle.contains(source.get()))
        position_of(sent, source);
    }
  }
  const auto is_returned = [&](const Node& node) {
    return middle.contains(&node) && !is_view(node.op);
  };
  for (const Value& node : topological_order(graph.results, is_returned)) {
    if (is_returned(*node)) returned.push_back(node);
  }
  const Values position = part(graph.parameters, 0, 1), constants = part(graph.parameters, 1);
  return {{graph.parameters, sent},
          for_all_chains(between(sent, returned, constants), sent.size(), chains),
          between(joined(position, returned), graph.results, constants)};
}

Graph for_all_chains(const Graph& graph, std::size_t varying, int64_t chains) {
  const Values inputs = part(graph.parameters, 0, varying);
  Values stacks;
  for (const Value& input : inputs)
    stacks.push_back(parameter({input->dtype(), with_leading(chains, input->shape())}));
  return {joined(stacks, part(graph.parameters, varying)),
          transforms::batch_all(graph.results, inputs, stacks, chains)};
}

}  // namespace tindra::mcmc
