#include "transforms/checkpointing.h"

#include <cmath>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/recurrence.h"
#include "ir/scan.h"
#include "transforms/decompositions.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// From (batch, steps, ...) to (count, batch, length, ...), with zeros after the last step.
Value cut(const Value& x, int64_t count, int64_t length) {
  Type padding = x->type;
  padding.shape[1] = count * length - padding.shape[1];
  const Value parts = reshape(concat({x, full(padding, 0)}, 1),
                              {padding.shape[0], count, length * element_count(padding.shape, 2)});
  return reshape(transpose(parts, {1, 0, 2}),
                 joined(Shape{count, padding.shape[0], length}, part(padding.shape, 2)));
}

Values loop_over_segments(const Node& node, Values operands, int64_t length) {
  const RecurrenceLayout s = recurrence_layout(node);
  const int64_t count = ceil_div(s.steps, length);
  // The states, and then the last outputs, which masked steps at the start of a segment repeat.
  const Values initial = joined(part(operands, kFirstState, s.states),
                                Values(s.outputs, like(operands[kFirstState], 0)));
  const Values carry = parameters_like(initial);
  std::copy_n(carry.begin(), s.states, operands.begin() + kFirstState);
  Values inputs, rows;
  const auto take_by_segment = [&](Value& x) {
    inputs.push_back(cut(x, count, length));
    x = rows.emplace_back(parameter({x->dtype(), without_leading(inputs.back()->shape())}));
  };
  take_by_segment(operands[kMask]);
  for (const Feed& feed : s.feeds) take_by_segment(operands[feed.operand]);

  const Values results = recurrence_like(node, operands);
  const Value seen = reshape(steps_seen(rows[0], 1, s.reverse), {s.batch, length, 1});
  Values next = part(results, s.outputs), outputs;
  for (int64_t i = 0; i < s.outputs; ++i) {
    const Shape& shape = results[i]->shape();
    outputs.push_back(
        select(broadcast(seen, shape), results[i],
               broadcast(reshape(carry[s.states + i], {s.batch, 1, s.units}), shape)));
    next.push_back(
        reshape(slice_axis(outputs.back(), 1, s.reverse ? 0 : length - 1, 1), {s.batch, s.units}));
  }
  const Values looped =
      scan({count, s.reverse}, initial, inputs, joined(carry, rows), joined(next, outputs));
  Values sequences = part(looped, carry.size());
  for (Value& x : sequences)
    x = slice_axis(reshape(transpose(x, {1, 0, 2, 3}), {s.batch, count * length, s.units}), 1, 0,
                   s.steps);
  return joined(sequences, part(looped, 0, s.states));
}

}  // namespace

Values in_segments(const Values& results, int64_t count, int64_t least_bytes) {
  return rewrite(results, [&](const Value&, const Value& node) -> Values {
    if (node->op == Op::Scan || node->op == Op::While || node->op == Op::Custom) {
      const Values body = in_segments(node->body->results, count, least_bytes);
      if (body == node->body->results) return {};
      return make_results(node->op, node->results, node->inputs, node->attributes,
                          std::make_shared<Graph>(Graph{node->body->parameters, body}));
    }
    if (node->op != Op::Recurrence && node->op != Op::RecurrenceGrad) return {};
    const RecurrenceLayout s = recurrence_layout(*node);
    const int64_t length =
        std::max(ceil_div(s.steps, count), static_cast<int64_t>(std::sqrt(s.steps) / 2) + 1);
    if (length >= s.steps ||
        Type{s.dtype, {s.batch, s.steps, s.units, s.inputs + s.gates + s.states}}.bytes() <=
            least_bytes)
      return {};
    const auto forward = [&](const Values& operands) {
      return loop_over_segments(*node, operands, length);
    };
    if (node->op == Op::RecurrenceGrad) return differentiate_recurrence(*node, forward);
    // On copies, as the gradient's is, so that the two loops come out the same and merge.
    Values operands;
    for (const Value& input : node->inputs) operands.push_back(unary(Op::Copy, input));
    return forward(operands);
  });
}

}  // namespace tindra::transforms
