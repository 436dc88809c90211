// A loop's derivative is a loop in the other direction, which recomputes each iteration from the
// carry that it received.
#include <algorithm>
#include <unordered_set>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "transforms/autodiff.h"
#include "transforms/control_derivatives.h"
#include "transforms/derivatives.h"

namespace tindra::transforms {

using namespace ir;

namespace {

std::unordered_set<const Node*> set_of(const Values& nodes) {
  std::unordered_set<const Node*> all;
  for (const Value& node : nodes) all.insert(node.get());
  return all;
}

// The gathers of an `iteration` through which alone `backward` needs some large carry. Saving what
// they read costs far less than saving that carry, as when a loop fills an array row by row.
Values small_reads(const Values& carries, const Values& iteration, const Values& backward) {
  constexpr int64_t kLeastCarry = 1024, kLeastSaving = 8;
  const auto is_older = [&](const Node& x) { return x.serial < carries[0]->serial; };
  NodeMap<const Node*> carry_of;  // Of each state of a large carry, and each view of one.
  for (const Value& carry : carries)
    if (carry->size() >= kLeastCarry) carry_of[carry.get()] = carry.get();
  if (carry_of.empty()) return {};
  NodeMap<const Node*> read_from;
  for (const Value& node : topological_order(iteration, is_older)) {
    if (node->inputs.empty() || !carry_of.contains(node->inputs[0].get())) continue;
    const Node* carry = carry_of[node->inputs[0].get()];
    if (is_view(node->op) || node->op == Op::Scatter) carry_of[node.get()] = carry;
    if (node->op == Op::Gather && kLeastSaving * node->size() <= carry->size())
      read_from[node.get()] = carry;
  }
  Values reads = topological_order(
      backward, [&](const Node& x) { return is_older(x) || read_from.contains(&x); });
  const auto needed = set_of(reads);
  std::erase_if(reads, [&](const Value& x) {
    return !read_from.contains(x.get()) || needed.contains(read_from[x.get()]);
  });
  return reads;
}

// The `outputs` of each iteration, from another run of the loop. They and the carries' `next`
// values are computed from `arguments`.
Values stacked_by_second_run(const Node& loop, const Values& arguments, const Values& next,
                             const Values& outputs) {
  const auto& layout = loop.as<ScanLayout>();
  const Values varying = part(arguments, 0, layout.carries + layout.inputs);
  const Values parameters = parameters_like(varying);
  return part(scan({layout.length, layout.reverse}, part(loop.inputs, 0, layout.carries),
                   part(loop.inputs, layout.carries, layout.inputs), parameters,
                   substitute(joined(next, outputs), varying, parameters)),
              layout.carries);
}

}  // namespace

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
  const std::uint64_t start = next_serial();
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
  Values backward = joined(next, rows);
  if (const Values reads = small_reads(part(arguments, 0, layout.carries), iteration, backward);
      !reads.empty()) {
    Values saved =
        stacked_by_second_run(*node, arguments, part(iteration, 0, layout.carries), reads);
    for (Value& stack : saved) stack = add_input(stack);
    backward = substitute(backward, reads, saved);
  }
  // A carry that the derivative does not need is never saved.
  const auto used =
      set_of(topological_order(backward, [&](const Node& x) { return x.serial < start; }));
  for (std::size_t i = layout.carries; i-- > 0;) {
    if (used.contains(input_parameters[i].get())) continue;
    inputs.erase(inputs.begin() + static_cast<std::ptrdiff_t>(i));
    input_parameters.erase(input_parameters.begin() + static_cast<std::ptrdiff_t>(i));
  }
  const Values totals = scan({layout.length, !layout.reverse}, carries, inputs,
                             joined(carry_parameters, input_parameters), backward);

  Values answer(node->inputs.size());
  extend(carried, emitted);
  for (std::size_t i = 0; i < carried.size(); ++i) answer[carried[i]] = totals[i];
  return answer;
}

}  // namespace tindra::transforms
