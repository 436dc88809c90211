#include "transforms/control_derivatives.h"

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/custom.h"
#include "ir/graph.h"
#include "ir/while_loop.h"
#include "transforms/autodiff.h"

namespace tindra::transforms {
namespace {

using namespace ir;

Values chosen(const Values& values, const std::vector<bool>& flags) {
  Values picked;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (flags[i]) picked.push_back(values[i]);
  }
  return picked;
}

// The inverse of `chosen`, with nulls in the other places.
Values spread(const Values& picked, const std::vector<bool>& flags) {
  Values values;
  auto next = picked.begin();
  for (const bool flag : flags) values.push_back(flag ? *next++ : nullptr);
  return values;
}

Values zeros_like(const Values& values) { return with_zeros(Values(values.size()), values); }

// Values of the types of `primals` that stand for derivatives which no rule gives.
Values unknown(const Values& primals, const Values& sources) {
  const Values parameters = parameters_like(joined(primals, sources));
  return custom(sources, parameters, parameters, CustomKind::Unknown);
}

// The tangents of a While's `active` carries, from those of its active operands.
Values tangent_loop(const Node& node, const std::vector<bool>& active, const Values& tangents) {
  const std::size_t carries = node.results.size();
  const Values initial = part(node.inputs, 0, carries);
  const Values first_tangents = chosen(part(spread(tangents, active), 0, carries), active);
  const Values parameters = parameters_like(joined(initial, first_tangents));
  Values arguments = part(parameters, 0, carries);
  for (const Value& shared : part(node.inputs, carries))
    arguments.push_back(unary(Op::Copy, shared));
  const Values next = inline_graph(*node.body, arguments);
  const Values next_tangents =
      push_forward(chosen(next, active), chosen(arguments, active),
                   joined(part(parameters, carries), part(tangents, first_tangents.size())));
  return part(while_loop(joined(initial, first_tangents), parameters, joined(next, next_tangents)),
              carries);
}

}  // namespace

Values custom_derivatives(const Value& node, const Values& cotangents,
                          const std::vector<bool>& wanted) {
  const auto& layout = node->as<CustomLayout>();
  const Graph& body = *node->body;
  const Values all = joined(with_zeros(cotangents, results_of(node)), node->inputs);
  if (layout.kind != CustomKind::WithRule) return unknown(node->inputs, all);
  Values by_rule = substitute(part(body.results, cotangents.size()), body.parameters, all);

  // The rule knows nothing of what the function captures.
  Values operands = node->inputs;
  std::vector<bool> captured = wanted;
  std::fill_n(captured.begin(), layout.arguments, false);
  if (chosen(operands, captured).empty()) return by_rule;
  for (Value& operand : operands) operand = unary(Op::Copy, operand);
  const Values plain =
      pull_back(inline_custom(*node, operands), cotangents, chosen(operands, captured));
  return joined(by_rule, part(spread(plain, captured), layout.arguments));
}

// `push_forward` pulls back cotangents that are zero, and wants only the derivative of that with
// respect to them. So the result is zeros whose rule is the loop that carries tangents forward.
Values while_derivatives(const Value& node, const Values& cotangents,
                         const std::vector<bool>& wanted) {
  if (!is_pushing_forward()) {
    fail<UnsupportedError>(
        "while_loop: a loop with no bound has no reverse-mode derivative; give it max_steps, or "
        "use jvp, custom_vjp or stop_gradient");
  }
  const std::vector<bool> active = active_operands(*node->body, cotangents.size(), wanted);
  const Values seeds = chosen(with_zeros(cotangents, results_of(node)), active);
  const Values operands = chosen(node->inputs, active);
  const Values tangents = parameters_like(operands);
  return spread(custom(seeds, joined(tangents, parameters_like(seeds)),
                       joined(zeros_like(operands), tangent_loop(*node, active, tangents))),
                active);
}

std::vector<bool> active_operands(const Graph& body, std::size_t carries,
                                  std::vector<bool> wanted) {
  for (bool grew = true; grew;) {
    grew = false;
    const std::vector<bool> next =
        are_active(part(body.results, 0, carries), chosen(body.parameters, wanted));
    for (std::size_t i = 0; i < carries; ++i) {
      if (next[i] && !wanted[i]) grew = wanted[i] = true;
    }
  }
  return wanted;
}

}  // namespace tindra::transforms
