#include "transforms/fusion/wide_loop.h"

#include <algorithm>

#include "ir/bodies.h"
#include "ir/builder.h"

namespace tindra::transforms {

using namespace ir;

bool holds_16_bits(const Values& parameters, const Values& results) {
  return std::ranges::any_of(dependents(parameters, results),
                             [](const Node* node) { return is_half(node->dtype()); });
}

std::optional<WideLoop> widen_loop(const Values& parameters, const Values& results) {
  const auto inside = dependents(parameters, results);
  NodeMap<Value> wide;
  WideLoop loop;
  for (const Value& x : parameters)
    loop.parameters.push_back(wide[x.get()] = parameter({working_type(x->dtype()), x->shape()}));
  // Constants stay recognisable, as the zeros of a masked step must be.
  const auto from_outside = [](const Value& x) {
    const Value& source = x->op == Op::Cast && is_half(x->inputs[0]->dtype()) ? x->inputs[0] : x;
    const std::optional<double> value = uniform_value(source);
    return value && is_half(source->dtype()) ? full({DType::Float32, x->shape()}, *value)
                                             : widened(x);
  };
  for (const Value& node :
       topological_order(results, [&](const Node& x) { return !inside.contains(&x); })) {
    if (wide.contains(node.get())) continue;
    Value& result = wide[node.get()];
    if (!inside.contains(node.get())) {
      result = from_outside(node);
      continue;
    }
    Values inputs;
    bool has_half = is_half(node->dtype());
    for (const Value& input : node->inputs) {
      inputs.push_back(wide.at(input.get()));
      has_half |= is_half(input->dtype());
    }
    if (!has_half) {
      result = with_inputs(*node, inputs);
    } else if (node->op == Op::Bitcast || node->op == Op::Get || has_several_results(node->op)) {
      return {};
    } else if (node->op == Op::Cast) {
      result = inputs[0];
    } else if (node->op == Op::Matmul) {
      result = coarse_matmul(inputs[0], inputs[1]);
    } else {
      result = make_node(node->op, {DType::Float32, node->shape()}, inputs, node->attributes);
    }
  }
  for (const Value& result : results) loop.results.push_back(wide.at(result.get()));
  return loop;
}

DType unwidened_type(const Value& x) {
  const Node* node = x.get();
  while (is_view(node->op) || node->op == Op::Concat) node = node->inputs[0].get();
  return node->op == Op::Cast && is_half(node->inputs[0]->dtype()) ? node->inputs[0]->dtype()
                                                                   : x->dtype();
}

}  // namespace tindra::transforms
