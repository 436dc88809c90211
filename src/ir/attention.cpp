#include "ir/attention.h"

#include <algorithm>

#include "core/float16.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {
namespace {

std::vector<Type> attention_types(const Values& operands) {
  const Shape& q = operands.at(kQuery)->shape();
  const DType dtype = operands[kQuery]->dtype();
  const Type statistic{working_type(dtype), {q.at(0), q.at(2), q.at(1)}};
  return {{dtype, {q[0], q[1], q[2], operands.at(kValue)->shape().at(3)}}, statistic, statistic};
}

}  // namespace

void AttentionOptions::describe(Fields& fields) const {
  fields.real("scale", scale);
  fields.number("is_causal", is_causal);
  fields.real("rate", rate);
  fields.number("wants_bias", wants_bias);
}

Attention attention_of(const Node& node) {
  const Shape &q = node.inputs.at(kQuery)->shape(), &v = node.inputs.at(kValue)->shape();
  return {node.as<AttentionOptions>(),
          node.inputs[kQuery]->dtype(),
          q.at(0),
          q.at(2),
          v.at(2),
          q.at(1),
          v.at(1),
          q.at(3),
          v.at(3),
          uniform_value(node.inputs.at(kBias)) != 0.0,
          uniform_value(node.inputs.at(kSeen)) != 1.0};
}

Values attention(Values operands, const AttentionOptions& options) {
  std::vector<Type> types = attention_types(operands);
  return make_results(Op::Attention, std::move(types), std::move(operands), options, nullptr);
}

Values attention_grad(const Value& forward, const Value& cotangent, bool wants_bias) {
  AttentionOptions form = forward->as<AttentionOptions>();
  form.wants_bias = wants_bias;
  return make_results(Op::AttentionGrad, types_of(part(forward->inputs, 0, kBias + wants_bias)),
                      joined(forward->inputs, Values{cotangent}, results_of(forward)), form,
                      nullptr);
}

void verify_attention(const Node& node) {
  const Attention a = attention_of(node);
  const auto over_scores = [&](DType dtype, const Value& x, int lacks = -1) {
    Type type{dtype, a.scores()};
    if (lacks >= 0) type.shape[lacks] = 1;
    for (std::size_t i = 0; i < 4 && i < x->shape().size(); ++i) {
      if (x->shape()[i] == 1) type.shape[i] = 1;
    }
    return type;
  };
  std::vector<Type> operands{{a.dtype, {a.batch, a.queries, a.heads, a.width}},
                             {a.dtype, {a.batch, a.keys, a.key_heads, a.width}},
                             {a.dtype, {a.batch, a.keys, a.key_heads, a.value_width}},
                             over_scores(working_type(a.dtype), node.inputs[kBias]),
                             over_scores(DType::Bool, node.inputs[kSeen]),
                             over_scores(DType::UInt32, node.inputs[kQueryDraws], 3),
                             over_scores(DType::UInt32, node.inputs[kKeyDraws], 2)};
  if (a.rate > 0) operands[kKeyDraws].shape[3] = a.keys;
  std::vector<Type> results = attention_types(node.inputs);
  if (node.op == Op::AttentionGrad) {
    operands = joined(operands, part(results, 0, 1), results);
    results = part(operands, 0, kBias + a.wants_bias);
  }
  const auto is_empty = [](const Type& type) { return type.size() == 0; };
  if (!is_floating(a.dtype) || types_of(node.inputs) != operands || node.results != results ||
      std::ranges::any_of(operands, is_empty) || a.heads % a.key_heads != 0) {
    fail(op_name(node.op), ": received a query of ", operands[kQuery],
         ", expected operands of matching sizes, none of them empty");
  }
}

}  // namespace tindra::ir
