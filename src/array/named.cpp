#include "array/named.h"

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra {

using namespace ir;

Array Named::operand(std::string_view role, const Array& x) {
  const Value& node = operands_.emplace_back(node_of(x));
  operation_.roles.emplace_back(role);
  parameters_.push_back(parameter(node->type));
  // A parameter would hide a weak value's exact one.
  if (!node->traced || node->weakness) return x;
  is_kept_ = true;
  return array_of(parameters_.back());
}

Arrays Named::finish(const Arrays& results, const Json& options) {
  if (!is_kept_) return results;
  operation_.options = options;
  const auto is_outside = [&](const Node& node) {
    if (node.op == Op::Parameter) return std::ranges::count(parameters_, &node, &Value::get) == 0;
    return (node.serial < parameters_[0]->serial || node.data) && !generated_source(node);
  };
  const Closure body = close_over(parameters_, nodes_of(results), is_outside);
  return arrays_of(make_results(Op::Named, types_of(body.graph->results),
                                joined(operands_, body.captured), operation_, body.graph));
}

}  // namespace tindra
