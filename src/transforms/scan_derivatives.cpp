// A loop's derivative is a loop in the other direction, which recomputes each iteration from the
// carry that it received.
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "transforms/autodiff.h"
#include "transforms/control_derivatives.h"
#include "transforms/derivatives.h"

namespace tindra::transforms {

using namespace ir;

Values scan_derivatives(const Value& node, const Values& cotangents,
                        const std::vector<bool>& wanted) {
  const auto& layout = node->as<ScanLayout>();
  const Graph& body = *node->body;
  const std::size_t first_shared = layout.carries + layout.inputs;
  const std::size_t first_history = body.results.size();

  // The backward loop's operands, and its body's parameters for them.
  Values carries, carry_parameters, inputs, input_parameters;
  const auto add_carry = [&](const Value& initial) {
    carries.push_back(initial);
    return carry_parameters.emplace_back(parameter(initial->type));
  };
  const auto add_input = [&](const Value& rows) -> Value {
    if (!rows) return nullptr;
    inputs.push_back(rows);
    return input_parameters.emplace_back(
        parameter({rows->dtype(), without_leading(rows->shape())}));
  };

  const Values results = results_of(node);
  Values arguments;
  for (std::size_t i = 0; i < node->inputs.size(); ++i) {
    if (i < first_shared) {
      arguments.push_back(
          add_input(i < layout.carries ? results[first_history + i] : node->inputs[i]));
    } else {
      arguments.push_back(unary(Op::Copy, node->inputs[i]));
    }
  }
  Values seeds(body.results.size());
  for (std::size_t i = layout.carries; i < seeds.size(); ++i) seeds[i] = add_input(cotangents[i]);
  // A carry gets a cotangent only if one can reach it. Zeros in its place would turn an infinite
  // derivative, of something that the result does not depend on, into NaN.
  const Values iteration = inline_graph(body, arguments);
  // The rest are left out, since what only they reach may have no derivative.
  const std::vector<bool> active = active_operands(body, layout.carries, wanted);
  Values sources = arguments;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!active[i]) sources[i] = parameter(sources[i]->type);
  }
  Values pulled(arguments.size());
  std::vector<std::size_t> carried, emitted;
  for (bool first = true;; first = false) {
    const std::size_t before = carried.size();
    for (std::size_t i = 0; i < layout.carries; ++i) {
      if (!active[i]) continue;
      if (seeds[i] || !(cotangents[i] || cotangents[first_history + i] || pulled[i])) continue;
      seeds[i] = add_carry(cotangents[i] ? cotangents[i] : like(results[i], 0));
      carried.push_back(i);
    }
    if (!first && carried.size() == before) break;
    pulled = pull_back(iteration, seeds, sources);
  }

  // Carries pass their cotangent on, shared values add theirs up, and inputs emit theirs.
  Values next, rows;
  for (const std::size_t i : carried) {
    const Value total = add_cotangents(pulled[i], add_input(cotangents[first_history + i]));
    next.push_back(total ? total : like(arguments[i], 0));
  }
  for (std::size_t i = layout.carries; i < arguments.size(); ++i) {
    if (wanted[i] && pulled[i] && i < first_shared) {
      rows.push_back(pulled[i]);
      emitted.push_back(i);
    } else if (wanted[i] && pulled[i]) {
      next.push_back(binary(Op::Add, add_carry(like(arguments[i], 0)), pulled[i]));
      carried.push_back(i);
    }
  }
  const Values totals = scan({layout.length, !layout.reverse}, carries, inputs,
                             joined(carry_parameters, input_parameters), joined(next, rows));

  Values answer(node->inputs.size());
  extend(carried, emitted);
  for (std::size_t i = 0; i < carried.size(); ++i) answer[carried[i]] = totals[i];
  return answer;
}

}  // namespace tindra::transforms
