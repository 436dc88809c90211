#include "compiler/repeat.h"

#include <set>
#include <unordered_set>

#include "compiler/simplify.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// The new value of each carry. One that no used result depends on just stays as it is.
Values live_carries(const Values& iteration, const Values& carries,
                    const std::set<std::size_t>& used) {
  Values next = carries;
  Values roots;
  for (const std::size_t i : used) roots.push_back(i < carries.size() ? carries[i] : iteration[i]);
  std::unordered_set<const Node*> reached;
  while (!roots.empty()) {
    const auto is_known = [&](const Node& node) { return reached.contains(&node); };
    for (const Value& node : topological_order(std::exchange(roots, {}), is_known))
      reached.insert(node.get());
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (next[i] != iteration[i] && reached.contains(carries[i].get()))
        roots.push_back(next[i] = iteration[i]);
    }
  }
  return next;
}

// `parameters`, with the first of those that get one operand in place of the rest, so that the body
// does the same work on them once.
Values merged(Values parameters, const Values& operands, std::size_t first) {
  NodeMap<Value> firsts;
  for (std::size_t i = first; i < operands.size(); ++i)
    parameters[i] = firsts.try_emplace(operands[i].get(), parameters[i]).first->second;
  return parameters;
}

// The results of a Repeat that stand for those of `scan`. Unused ones are null.
Values lower_scan(const Node& scan, const std::set<std::size_t>& used) {
  const auto& layout = scan.as<ScanLayout>();
  // The row's index is one more carry, so that every iteration is the same launches.
  Values operands = scan.inputs;
  operands.insert(operands.begin() + static_cast<std::ptrdiff_t>(layout.carries),
                  integer_constant(DType::Int64, layout.reverse ? layout.length - 1 : 0));
  Graph body{parameters_like(operands), {}};
  const Value index = body.parameters[layout.carries];
  const Values carries = part(body.parameters, 0, layout.carries);
  Values arguments = carries;
  for (const Value& rows : part(body.parameters, layout.carries + 1, layout.inputs)) {
    arguments.push_back(gather(rows, index));
  }
  const std::size_t first_shared = layout.carries + 1 + layout.inputs;
  extend(arguments, part(merged(body.parameters, operands, first_shared), first_shared));
  const Values iteration = joined(inline_graph(*scan.body, arguments), carries);

  std::set<std::size_t> needed = used;
  if (layout.stops) needed.insert(0);
  body.results = live_carries(iteration, carries, needed);
  body.results.push_back(binary(Op::Add, index, like(index, layout.reverse ? -1 : 1)));
  std::vector<std::size_t> stacked;
  for (std::size_t i = layout.carries; i < iteration.size(); ++i) {
    if (!used.contains(i)) continue;
    const Value stack = body.parameters.emplace_back(parameter(scan.results[i]));
    body.results.push_back(make_node(Op::WriteRow, stack->type, {stack, index, iteration[i]}));
    stacked.push_back(i);
  }
  std::vector<Type> types = types_of(body.results);
  const Values repeated =
      make_results(Op::Repeat, std::move(types), operands,
                   RepeatLayout{layout.length, carries.size() + 1, layout.stops && stacked.empty()},
                   std::make_shared<Graph>(std::move(body)));
  Values results = part(repeated, 0, layout.carries);
  results.resize(iteration.size());
  for (std::size_t i = 0; i < stacked.size(); ++i)
    results[stacked[i]] = repeated[layout.carries + 1 + i];
  return results;
}

Values lower_while(const Node& loop, const std::set<std::size_t>& used) {
  Graph body{parameters_like(loop.inputs), {}};
  body.results =
      inline_graph(*loop.body, merged(body.parameters, loop.inputs, loop.results.size()));
  std::set<std::size_t> needed = used;
  needed.insert(0);
  body.results = live_carries(body.results, part(body.parameters, 0, loop.results.size()), needed);
  return make_results(Op::Repeat, loop.results, loop.inputs,
                      RepeatLayout{RepeatLayout::kUnbounded, loop.results.size(), true},
                      std::make_shared<Graph>(std::move(body)));
}

bool is_loop(const Node& node) { return node.op == Op::Scan || node.op == Op::While; }

}  // namespace

Values lower_loops(const Values& results) {
  NodeMap<std::set<std::size_t>> used;
  for (const Value& node : topological_order(results)) {
    if (node->op == Op::Get && is_loop(*node->inputs[0])) {
      used[node->inputs[0].get()].insert(node->as<Pick>().result);
    }
  }
  if (used.empty()) return results;
  return simplify(rewrite(results, [&](const Value& old, const Value& node) {
    if (!is_loop(*node)) return Values{};
    return (node->op == Op::Scan ? lower_scan : lower_while)(*node, used[old.get()]);
  }));
}

}  // namespace tindra::compiler
