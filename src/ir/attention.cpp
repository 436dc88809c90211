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
  fields.real("gain", gain);
  fields.number("wants_bias", wants_bias);
}

Attention attention_of(const Node& node) {
  const Shape &q = node.inputs.at(kQuery)->shape(), &v = node.inputs.at(kValue)->shape();
  return {node.as<AttentionOptions>(),
          node.inputs[kQuery]->dtype(),
          q.at(0),
          q.at(2),
          q.at(1),
          v.at(1),
          q.at(3),
          v.at(3),
          uniform_value(node.inputs.at(kBias)) != 0.0,
          uniform_value(node.inputs.at(kSeen)) != 1.0,
          uniform_value(node.inputs.at(kKept)) != 1.0 || node.as<AttentionOptions>().gain != 1};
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
  const auto over_scores = [&](DType dtype, const Value& x) {
    Type type{dtype, a.scores()};
    for (std::size_t i = 0; i < 4 && i < x->shape().size(); ++i) {
      if (x->shape()[i] == 1) type.shape[i] = 1;
    }
    return type;
  };
  std::vector<Type> operands{{a.dtype, {a.batch, a.queries, a.heads, a.width}},
                             {a.dtype, {a.batch, a.keys, a.heads, a.width}},
                             {a.dtype, {a.batch, a.keys, a.heads, a.value_width}},
                             over_scores(working_type(a.dtype), node.inputs[kBias]),
                             over_scores(DType::Bool, node.inputs[kSeen]),
                             over_scores(DType::Bool, node.inputs[kKept])};
  std::vector<Type> results = attention_types(node.inputs);
  if (node.op == Op::AttentionGrad) {
    operands = joined(operands, part(results, 0, 1), results);
    results = part(operands, 0, kBias + a.wants_bias);
  }
  const auto is_empty = [](const Type& type) { return type.size() == 0; };
  if (!is_floating(a.dtype) || types_of(node.inputs) != operands || node.results != results ||
      std::ranges::any_of(operands, is_empty)) {
    fail(op_name(node.op), ": received a query of ", operands[kQuery],
         ", expected operands of matching sizes, none of them empty");
  }
}

}  // namespace tindra::ir
