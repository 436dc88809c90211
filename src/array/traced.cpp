#include "array/traced.h"

#include "array/contexts.h"
#include "array/pure_trace.h"
#include "array/trace.h"
#include "core/vectors.h"
#include "ir/graph.h"
#include "ir/print.h"

namespace tindra {

using detail::TracedFunction;
using namespace ir;

TracedFunction trace_function(const Function& f, const Values& arguments, bool captures_traced) {
  TracedFunction traced{.arguments = arguments.size()};
  const std::uint64_t start = next_serial();
  Values parameters = parameters_like(arguments), results;
  for (const Trace::Use& use : Trace::run([&] { results = nodes_of(f(arrays_of(parameters))); })) {
    traced.variables.push_back(use.variable);
    if (use.is_assigned()) {
      traced.assigned.push_back(static_cast<int>(parameters.size()));
      results.push_back(use.value);
    }
    parameters.push_back(use.parameter);
  }
  const auto lock = lock_engine();
  // Lazy arrays from before the trace are computed once, not at every call.
  Closure closure = close_over(parameters, results, [&](const Node& node) {
    if (node.traced) return captures_traced && node.serial < start;
    return (node.data || node.serial < start) && !generated_source(node);
  });
  traced.graph = *closure.graph;
  traced.constants = std::move(closure.captured);
  return traced;
}

Traced trace(const Function& f, const Arrays& arguments) {
  return Traced(trace_function(f, nodes_of(arguments), is_tracing()));
}

Traced pending_work(const Array& x) {
  const auto lock = lock_engine();
  Closure closure = close_over(
      {}, {node_of(x)}, [](const Node& node) { return node.data && !generated_source(node); });
  return Traced({.graph = *closure.graph, .constants = std::move(closure.captured)});
}

Traced::Traced(TracedFunction function)
    : function_(std::make_shared<TracedFunction>(std::move(function))) {}

Arrays Traced::operator()(const Arrays& arguments) const {
  const auto& [graph, count, variables, assigned, constants] = *function_;
  Values operands = nodes_of(arguments);
  require_same_types("trace: the list of arguments", operands, part(graph.parameters, 0, count));
  for (const Variable& variable : variables) operands.push_back(node_of(variable.value()));
  const Arrays results = arrays_of(instantiate(graph, joined(operands, constants)));
  const std::size_t returned = results.size() - assigned.size();
  for (std::size_t i = 0; i < assigned.size(); ++i)
    variables[assigned[i] - count].assign(results[returned + i]);
  return part(results, 0, returned);
}

Traced Traced::legalise() const {
  TracedFunction legal = *function_;
  legal.graph.parameters = parameters_like(legal.graph.parameters);
  legal.graph.results = instantiate(function_->graph, legal.graph.parameters);
  transforms::legalise(legal.graph.results);
  return Traced(std::move(legal));
}

std::string Traced::text() const { return to_text(function_->graph); }
Json Traced::graph() const { return to_json(function_->graph); }
const Variables& Traced::variables() const { return function_->variables; }
Arrays Traced::constants() const { return arrays_of(function_->constants); }

std::vector<int64_t> Traced::assigns() const {
  std::vector<int64_t> positions;
  for (const int parameter : function_->assigned)
    positions.push_back(parameter - static_cast<int64_t>(function_->arguments));
  return positions;
}

}  // namespace tindra
