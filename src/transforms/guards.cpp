#include "transforms/guards.h"

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/while_loop.h"

namespace tindra::transforms {

using namespace ir;

Value choose(const Value& scalar, const Value& if_true, const Value& if_false) {
  return select(broadcast(scalar, if_true->shape()), if_true, if_false);
}

Values guarded(const Value& node, const Value& taken) {
  if (node->op == Op::CheckIndex)
    return {with_inputs(*node, {choose(taken, node->inputs[0], like(node, 0))})};
  if (node->op == Op::While || node->op == Op::Callback) {
    Values operands = node->inputs;
    operands[0] = binary(Op::And, operands[0], taken);
    return results_of(with_inputs(*node, std::move(operands)));
  }
  if (node->op != Op::Scan && node->op != Op::Custom && node->op != Op::Named) return {};
  Graph body = *node->body;
  body.results = all_guarded(body.results, body.parameters.emplace_back(parameter(taken->type)));
  if (body.results == node->body->results) return {};
  return make_results(node->op, node->results, joined(node->inputs, Values{taken}),
                      node->attributes, std::make_shared<Graph>(std::move(body)));
}

Values all_guarded(const Values& results, const Value& taken) {
  return rewrite(results, [&](const Value&, const Value& node) { return guarded(node, taken); });
}

Values guarded_while(const Values& carries, const Graph& body, std::uint64_t start) {
  const Value loop = while_loop(carries, body.parameters, body.results)[0]->inputs[0];
  const auto is_older = [&](const Node& x) { return x.serial < start; };
  const Values operands = rewrite(loop->inputs, is_older, [&](const Value& old, const Value& x) {
    return is_older(*old) ? Values{} : guarded(x, carries[0]);
  });
  return results_of(with_inputs(*loop, operands));
}

}  // namespace tindra::transforms
