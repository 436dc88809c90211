#include "ir/custom.h"

#include "core/vectors.h"
#include "ir/bodies.h"

namespace tindra::ir {

void CustomLayout::describe(Fields& fields) const {
  fields.number("arguments", static_cast<int64_t>(arguments));
  fields.number("kind", static_cast<int64_t>(kind));
}

Values custom(const Values& arguments, const Values& parameters, const Values& results,
              CustomKind kind) {
  const Closure body = close_body(parameters, results);
  return make_results(Op::Custom, types_of(part(results, 0, results.size() - arguments.size())),
                      joined(arguments, body.captured), CustomLayout{arguments.size(), kind},
                      body.graph);
}

Values inline_custom(const Node& node, const Values& operands) {
  const std::size_t count = node.results.size();
  return substitute(part(node.body->results, 0, count), part(node.body->parameters, count),
                    operands);
}

}  // namespace tindra::ir
