#include "transforms/legalise.h"

#include "core/float16.h"
#include "core/interrupts.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/named.h"
#include "ir/scan.h"
#include "transforms/fusion/fused_scan.h"
#include "transforms/guards.h"
#include "transforms/sibling_convolutions.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// A body with new parameters for its first `count`, and the node's operands for the others. Built
// into a loop again, it leaves outside whatever its decompositions do alike at every iteration.
Graph opened(const Graph& body, std::size_t count, const Values& operands) {
  const Values parameters = parameters_like(part(body.parameters, 0, count));
  Graph own{parameters, instantiate(body, joined(parameters, part(operands, count)))};
  legalise(own.results);
  return own;
}

Values legal_scan(const Node& node) {
  ScanLayout layout = node.as<ScanLayout>();
  const Graph body = opened(*node.body, layout.carries + layout.inputs, node.inputs);
  const Values carries = part(node.inputs, 0, layout.carries),
               inputs = part(node.inputs, layout.carries, layout.inputs);
  const bool is_real = std::ranges::none_of(body.results, &Node::has_complex);
  if (std::exchange(layout.fuses, false) && is_real)
    return fused_scan(layout, carries, inputs, body.parameters, with_joined_convolutions(body));
  return results_of(scan(layout, carries, inputs, body.parameters, body.results)[0]->inputs[0]);
}

Values legal_results(const Node& node) {
  if (node.op == Op::Named) return instantiate(*node.body, node.inputs);
  if (node.op == Op::Scan) return legal_scan(node);
  if (node.op == Op::While) {
    const std::uint64_t start = next_serial();
    const Graph body = opened(*node.body, node.results.size(), node.inputs);
    return guarded_while(part(node.inputs, 0, node.results.size()), body, start);
  }
  const Values& all = node.body->parameters;
  return make_results(node.op, node.results, node.inputs, node.attributes,
                      std::make_shared<Graph>(opened(*node.body, all.size(), all)));
}

Value in_float32(const Node& node) {
  Values operands = node.inputs;
  for (Value& operand : operands) operand = widened(operand);
  const Type wide{working_type(node.dtype()), node.shape()};
  return cast(make_node(node.op, wide, std::move(operands), node.attributes), node.dtype());
}

void become(Node& node, const Node& other) {
  node.op = other.op;
  node.results = other.results;
  node.inputs = other.inputs;
  node.attributes = other.attributes;
  node.body = other.body;
  node.unchecked = other.unchecked;
}

// What is left of a node whose results have been replaced, for any Get that is legalised later.
Value tuple_of(const Values& results) {
  const Values parameters = parameters_like(results);
  return make_results(Op::Named, types_of(results), results,
                      NamedOperation{"tuple", {}, Json::object()},
                      std::make_shared<Graph>(Graph{parameters, parameters}))[0]
      ->inputs[0];
}

}  // namespace

void legalise(const Values& values) {
  if (std::ranges::all_of(values, &Node::is_legal)) return;
  for (const Value& node : topological_order(values, [](const Node& x) { return x.is_legal; })) {
    if (node->is_legal) continue;
    check_for_interrupt();
    if (node->op == Op::Get && node->inputs[0]->op == Op::Named) {
      become(*node, *unary(Op::Copy, node->inputs[0]->inputs.at(node->as<Pick>().result)));
    } else if (needs_legalising(*node) && node->body) {
      const Values results = legal_results(*node);
      legalise(results);
      become(*node, *tuple_of(results));
      continue;
    } else if (needs_legalising(*node)) {
      become(*node, *in_float32(*node));
    }
    node->is_legal = true;
  }
}

}  // namespace tindra::transforms
