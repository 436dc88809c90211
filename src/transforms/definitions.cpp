#include "transforms/definitions.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/recurrence.h"
#include "ir/scan.h"
#include "transforms/autodiff.h"

namespace tindra::transforms {
namespace {

using namespace ir;

Value define_matmul(const Value& a, const Value& b) {
  const Shape all = joined(a->shape(), Shape{b->shape()[2]});
  const Value left = reshape(a, {all[0], all[1], all[2], 1});
  const Value right = reshape(b, {all[0], 1, all[2], all[3]});
  return reduce(Op::Add, binary(Op::Mul, broadcast(left, all), broadcast(right, all)), {2});
}

Values define_recurrence(const RecurrenceSizes& s, const Graph& cell, const Values& operands) {
  const Shape state{s.batch, s.units};
  const int64_t width = s.gates * s.units;
  // The inputs of all steps go through one product, outside the loop.
  const Value by_step =
      reshape(transpose(operands[kInputs], {1, 0, 2}), {s.steps * s.batch, s.features});
  const Value projected = reshape(matmul(by_step, operands[kKernel]), {s.steps, s.batch, width});

  Values initial = part(operands, kFirstState, s.states);
  initial.push_back(full({s.dtype, state}, 0));  // The last output.
  const Values carry = parameters_like(initial);
  const Values row{parameter({s.dtype, {s.batch, width}}), parameter({DType::Bool, {s.batch}})};

  Values arguments;
  for (const Value& product : {row[0], matmul(carry[0], operands[kRecurrentKernel])}) {
    for (int64_t g = 0; g < s.gates; ++g)
      arguments.push_back(slice_axis(product, 1, g * s.units, s.units));
  }
  for (int64_t c = 0; c < s.constants; ++c) {
    arguments.push_back(broadcast(slice_axis(operands[kConstants], 0, c, 1), state));
  }
  const Values stepped = apply_cell(cell, joined(arguments, part(carry, 0, s.states)));
  const Value live = broadcast(reshape(row[1], {s.batch, 1}), state);
  Values next;
  for (int64_t i = 0; i < s.states; ++i) next.push_back(select(live, stepped[i], carry[i]));
  next.insert(next.end(), 2,
              select(live, stepped[0], s.hold_output ? carry.back() : initial.back()));

  const Values results =
      scan({s.steps, s.reverse}, initial, {projected, matrix_transpose(operands[kMask])},
           joined(carry, row), next);
  return joined(Values{transpose(results.back(), {1, 0, 2})}, part(results, 0, s.states));
}

Values define_recurrence_grad(const Node& node) {
  const RecurrenceSizes s = recurrence_sizes(node);
  const std::size_t count = kFirstState + s.states;
  Values operands;
  for (const Value& input : part(node.inputs, 0, count)) operands.push_back(unary(Op::Copy, input));
  Values cotangents = part(node.inputs, count);
  if (uniform_value(cotangents[0]) == 0.0) cotangents[0] = nullptr;
  const Values results = define_recurrence(s, *node.body, operands);
  Values pulled = with_zeros(pull_back(results, cotangents, operands), operands);
  pulled.erase(pulled.begin() + kMask);
  return pulled;
}

}  // namespace

bool has_definition(Op op) {
  return op == Op::Matmul || op == Op::Recurrence || op == Op::RecurrenceGrad;
}

Values define(const Value& node) {
  switch (node->op) {
    case Op::Matmul: return {define_matmul(node->inputs[0], node->inputs[1])};
    case Op::Recurrence:
      return define_recurrence(recurrence_sizes(*node), *node->body, node->inputs);
    case Op::RecurrenceGrad: return define_recurrence_grad(*node);
    default: fail<UnsupportedError>(op_name(node->op), " has no definition in other primitives");
  }
}

}  // namespace tindra::transforms
