#include "transforms/decompositions.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/packed_matmul.h"
#include "ir/recurrence.h"
#include "ir/scan.h"
#include "transforms/attention_rules.h"
#include "transforms/autodiff.h"
#include "transforms/cell_passes.h"
#include "transforms/convolution_rules.h"
#include "transforms/fourier_stages.h"
#include "transforms/linalg_rules.h"
#include "transforms/sorting_network.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// A matrix product reads a transpose where it lies, but not through a cast.
Value widened_in_place(const Value& x) {
  if (x->op != Op::Transpose && x->op != Op::Reshape) return widened(x);
  return make_node(x->op, {DType::Float32, x->shape()}, {widened_in_place(x->inputs[0])},
                   x->attributes);
}

Value decompose_matmul(const Value& a, const Value& b) {
  if (is_half(a->dtype()))
    return cast(matmul(widened_in_place(a), widened_in_place(b)), a->dtype());
  const Shape all = joined(a->shape(), Shape{b->shape()[2]});
  const Value left = reshape(a, {all[0], all[1], all[2], 1});
  const Value right = reshape(b, {all[0], 1, all[2], all[3]});
  return reduce(Op::Add, binary(Op::Mul, broadcast(left, all), broadcast(right, all)), {2});
}

// The `count` values that lie side by side in the rows of `x`.
Values values_in(const Value& x, int64_t count, const Shape& shape) {
  Values values;
  for (int64_t i = 0; i < count; ++i) values.push_back(slice_axis(x, 1, i * shape[1], shape[1]));
  return values;
}

Values decompose_recurrence(const RecurrenceLayout& s, const Graph& cell, const Values& operands) {
  const Shape shape{s.batch, s.units};
  const Value zeros = full({s.dtype, shape}, 0);
  // The states, and then the last outputs.
  const Values initial = joined(part(operands, kFirstState, s.states), Values(s.outputs, zeros));
  const Values carry = parameters_like(initial);
  Values inputs{matrix_transpose(operands[kMask])}, rows{parameter({DType::Bool, {s.batch}})};
  Values arguments;
  for (const Feed& feed : s.feeds) {
    inputs.push_back(transpose(inputs_of(feed, operands), {1, 0, 2}));
    rows.push_back(parameter({s.dtype, {s.batch, feed.inputs * s.units}}));
    extend(arguments, values_in(rows.back(), feed.inputs, shape));
  }
  arguments = joined(arguments, Values(s.gates, zeros),
                     values_in(operands[kConstants], s.constants, shape), part(carry, 0, s.states));
  const auto compute = [&](const Values& results) {
    return apply_cell({cell.parameters, results}, arguments, shape);
  };
  for (const Product& product : products_of(cell, s)) {
    const Value squares = slice_axis(operands[kRecurrentKernel], 1, product.first_gate * s.units,
                                     product.gates * s.units);
    const Value gates = matmul(compute({product.vector})[0], squares);
    std::ranges::copy(values_in(gates, product.gates, shape),
                      arguments.begin() + s.inputs + product.first_gate);
  }
  Values next = compute(part(cell.results, 0, carry.size()));
  const Value live = broadcast(reshape(rows[0], {s.batch, 1}), shape);
  for (int64_t i = 0; i < std::ssize(next); ++i) next[i] = select(live, next[i], carry[i]);

  const Values results = scan({s.steps, s.reverse}, initial, inputs, joined(carry, rows),
                              joined(next, part(next, s.states)));
  Values sequences = part(results, carry.size());
  for (Value& sequence : sequences) sequence = transpose(sequence, {1, 0, 2});
  return joined(sequences, part(results, 0, s.states));
}

}  // namespace

Values differentiate_recurrence(const Node& gradient, FunctionRef<Values(const Values&)> forward) {
  const std::size_t count = recurrence_layout(gradient).operands;
  Values operands;
  for (const Value& input : part(gradient.inputs, 0, count))
    operands.push_back(unary(Op::Copy, input));
  Values cotangents = part(gradient.inputs, count);
  for (Value& cotangent : cotangents) {
    if (uniform_value(cotangent) == 0.0) cotangent = nullptr;
  }
  return part(with_zeros(pull_back(forward(operands), cotangents, operands), operands), kMask + 1);
}

Values decompose(const Value& node, bool has_float64) {
  if (is_linalg(node->op)) return decompose_linalg(node);
  switch (node->op) {
    case Op::Argsort: return {decompose_argsort(*node)};
    case Op::Fourier:
      return {decompose_fourier(*node, has_float64 ? DType::Float64 : node->dtype())};
    case Op::Matmul: return {decompose_matmul(node->inputs[0], node->inputs[1])};
    case Op::BiasedMatmul: {
      const Value product =
          make_node(Op::Matmul, node->type, {node->inputs[0], node->inputs[1]}, node->attributes);
      return {binary(Op::Add, product, broadcast(node->inputs[2], node->shape()))};
    }
    case Op::PackedMatmul: return {unpacked_matmul(*node, node->inputs)};
    case Op::Convolution: return {decompose_convolution(*node)};
    case Op::Attention:
    case Op::AttentionGrad: return decompose_attention(*node);
    case Op::Recurrence:
      return decompose_recurrence(recurrence_layout(*node), *node->body, node->inputs);
    case Op::RecurrenceGrad:
      return differentiate_recurrence(*node, [&](const Values& operands) {
        return decompose_recurrence(recurrence_layout(*node), *node->body, operands);
      });
    default: fail<UnsupportedError>(op_name(node->op), " has no definition in other primitives");
  }
}

}  // namespace tindra::transforms
