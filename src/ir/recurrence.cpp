#include "ir/recurrence.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {

RecurrenceSizes recurrence_sizes(const Node& node) {
  const Shape& inputs = node.inputs[kInputs]->shape();
  const Shape& constants = node.inputs[kConstants]->shape();
  return {.dtype = node.inputs[kInputs]->dtype(),
          .batch = inputs[0],
          .steps = inputs[1],
          .features = inputs[2],
          .units = constants[1],
          .gates = node.inputs[kRecurrentKernel]->shape()[1] / constants[1],
          .constants = constants[0],
          .states = std::ssize(node.body->results),
          .reverse = node.attributes[0] != 0,
          .hold_output = node.attributes[1] != 0};
}

std::vector<int64_t> sweep_attributes(const RecurrenceSizes& s) {
  return {s.batch,     s.steps,  s.features, s.units,       s.gates,
          s.constants, s.states, s.reverse,  s.hold_output, static_cast<int64_t>(s.dtype)};
}

RecurrenceSizes sweep_sizes(const Node& sweep) {
  const auto& at = sweep.attributes;
  return {static_cast<DType>(at[9]),
          at[0],
          at[1],
          at[2],
          at[3],
          at[4],
          at[5],
          at[6],
          at[7] != 0,
          at[8] != 0};
}

Values recurrence(std::shared_ptr<const Graph> cell, Values operands, bool reverse,
                  bool hold_output) {
  Type sequence = operands.at(kInputs)->type;
  sequence.shape.at(2) = operands.at(kConstants)->shape().at(1);
  std::vector<Type> types = joined(std::vector{sequence}, types_of(part(operands, kFirstState)));
  return make_results(Op::Recurrence, std::move(types), std::move(operands), {reverse, hold_output},
                      std::move(cell));
}

Values recurrence_grad(const Node& forward, const Values& cotangents) {
  std::vector<Type> types = types_of(forward.inputs);
  types.erase(types.begin() + kMask);
  return make_results(Op::RecurrenceGrad, std::move(types), joined(forward.inputs, cotangents),
                      forward.attributes, forward.body);
}

bool is_cell(const Graph& graph) {
  return std::ranges::all_of(topological_order(graph.results), [](const Value& node) {
    return node->shape().empty() && (node->op == Op::Parameter || node->op == Op::Constant ||
                                     (is_elementwise(node->op) && node->op != Op::CheckIndex));
  });
}

Values apply_cell(const Graph& cell, const Values& arguments) {
  const Shape& shape = arguments.at(0)->shape();
  NodeMap<Value> wide;
  for (std::size_t i = 0; i < cell.parameters.size(); ++i) {
    wide[cell.parameters[i].get()] = arguments.at(i);
  }
  const auto widened = [&](const Values& scalars) {
    Values values;
    for (const Value& scalar : scalars) values.push_back(wide[scalar.get()]);
    return values;
  };
  for (const Value& node : topological_order(cell.results)) {
    if (node->op == Op::Constant) {
      wide[node.get()] = broadcast(node, shape);
    } else if (node->op != Op::Parameter) {
      wide[node.get()] = make_node(node->op, {node->dtype(), shape}, widened(node->inputs));
    }
  }
  return widened(cell.results);
}

}  // namespace tindra::ir
