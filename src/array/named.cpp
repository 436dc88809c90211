#include "array/named.h"

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra {

using namespace ir;

// The decomposition is built on copies, not on parameters, because more than its results may come
// of it: a user's activation may assign a variable.
Array Named::operand(std::string_view role, const Array& x) {
  const Value& node = operands_.emplace_back(node_of(x));
  operation_.roles.emplace_back(role);
  // A weak value is left as it is, for its exact one to be found.
  const bool is_copied = node->traced && !node->weakness;
  is_kept_ |= is_copied;
  stand_ins_.push_back(is_copied ? unary(Op::Copy, node) : node);
  return is_copied ? array_of(stand_ins_.back()) : x;
}

Arrays Named::finish(const Arrays& results, const Json& options) {
  if (!is_kept_) return results;
  operation_.options = options;
  const auto position = [&](const Node& node) {
    return static_cast<std::size_t>(std::ranges::find(stand_ins_, &node, &Value::get) -
                                    stand_ins_.begin());
  };
  const Closure closure = close_over({}, nodes_of(results), [&](const Node& node) {
    return node.op == Op::Parameter || position(node) < stand_ins_.size() ||
           ((node.serial < start_ || node.data) && !generated_source(node));
  });
  // The roles come first, used or not.
  Graph body{parameters_like(operands_), closure.graph->results};
  for (std::size_t i = 0; i < closure.captured.size(); ++i) {
    if (const std::size_t role = position(*closure.captured[i]); role < stand_ins_.size()) {
      body.parameters[role] = closure.graph->parameters[i];
    } else {
      body.parameters.push_back(closure.graph->parameters[i]);
      operands_.push_back(closure.captured[i]);
    }
  }
  return arrays_of(make_results(Op::Named, types_of(body.results), operands_, operation_,
                                std::make_shared<Graph>(body)));
}

}  // namespace tindra
