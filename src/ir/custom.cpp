#include "ir/custom.h"

#include "core/vectors.h"
#include "ir/bodies.h"

namespace tindra::ir {

CustomLayout custom_layout(const Node& node) {
  return {static_cast<std::size_t>(node.attributes[0]),
          static_cast<CustomKind>(node.attributes[1])};
}

Values custom(const Values& arguments, const Values& parameters, const Values& results,
              CustomKind kind) {
  const Closure body = close_body(parameters, results);
  return make_results(Op::Custom, types_of(part(results, 0, results.size() - arguments.size())),
                      joined(arguments, body.captured),
                      {std::ssize(arguments), static_cast<int64_t>(kind)}, body.graph);
}

Values inline_custom(const Node& node, const Values& operands) {
  const std::size_t count = node.results.size();
  return substitute(part(node.body->results, 0, count), part(node.body->parameters, count),
                    operands);
}

}  // namespace tindra::ir
