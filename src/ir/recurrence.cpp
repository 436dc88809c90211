#include "ir/recurrence.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {

void RecurrenceForm::describe(Fields& fields) const {
  fields.number("reverse", reverse);
  fields.number("states", states);
  fields.number("outputs", outputs);
  fields.numbers("projected", {projected.begin(), projected.end()});
  if (narrow) fields.number("narrow", static_cast<int64_t>(*narrow));
  if (!sums.empty()) fields.numbers("sums", sums);
}

RecurrenceLayout recurrence_layout(const Node& node) {
  const auto& form = node.as<RecurrenceForm>();
  const auto extent = [&](std::size_t operand, std::size_t axis) {
    return node.inputs.at(operand)->shape().at(axis);
  };
  RecurrenceLayout s;
  s.reverse = form.reverse;
  s.states = form.states;
  s.outputs = form.outputs;
  s.dtype = node.inputs.at(kFirstState)->dtype();
  s.batch = extent(kMask, 0);
  s.steps = extent(kMask, 1);
  s.units = std::max<int64_t>(extent(kFirstState, 1), 1);
  s.gates = extent(kRecurrentKernel, 1) / s.units;
  s.constants = extent(kConstants, 1) / s.units;
  s.operands = kFirstState + s.states;
  for (const bool flag : form.projected) {
    const int64_t features = extent(s.operands, 2);
    const int64_t inputs = (flag ? extent(s.operands + 1, 1) : features) / s.units;

    s.feeds.push_back({s.operands, flag, features, s.inputs, inputs});
    s.inputs += inputs;
    s.operands += 1 + flag;
  }
  return s;
}

Values recurrence(std::shared_ptr<const Graph> cell, Values operands, RecurrenceForm form) {
  const Type& state = operands.at(kFirstState)->type;
  const Type sequence{state.dtype, joined(operands[kMask]->shape(), Shape{state.shape.at(1)})};
  form.outputs = std::ssize(cell->results) - form.states -
                 operands[kRecurrentKernel]->shape().at(1) / state.shape[1];
  std::vector<Type> types =
      joined(std::vector(form.outputs, sequence), std::vector(form.states, state));
  return make_results(Op::Recurrence, std::move(types), std::move(operands), std::move(form),
                      std::move(cell));
}

Values recurrence_grad(const Node& forward, const Values& cotangents) {
  return make_results(Op::RecurrenceGrad, types_of(part(forward.inputs, kMask + 1)),
                      joined(forward.inputs, cotangents), forward.attributes, forward.body);
}

Values recurrence_like(const Node& node, Values operands) {
  return recurrence(node.body, std::move(operands), node.as<RecurrenceForm>());
}

Value inputs_of(const Feed& feed, const Values& operands) {
  const Value& x = operands[feed.operand];
  if (!feed.projected) return x;
  const Value& kernel = operands[feed.operand + 1];
  const Shape& shape = x->shape();
  return reshape(matmul(reshape(x, {shape[0] * shape[1], shape[2]}), kernel),
                 {shape[0], shape[1], kernel->shape()[1]});
}

Value steps_seen(const Value& mask, std::size_t axis, bool reverse) {
  const int64_t steps = mask->shape()[axis];
  const auto in_order = [&](const Value& x) {
    return reverse ? slice_axis(x, axis, steps - 1, steps, -1) : x;
  };
  return in_order(cumulative(Op::Max, in_order(mask), axis));
}

bool is_cell(const Graph& graph) {
  return std::ranges::all_of(topological_order(graph.results), [](const Value& node) {
    return node->shape().empty() && (node->op == Op::Parameter || node->op == Op::Constant ||
                                     (is_elementwise(node->op) && node->op != Op::CheckIndex));
  });
}

Values apply_cell(const Graph& cell, const Values& arguments, const Shape& shape) {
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
