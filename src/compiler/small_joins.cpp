#include "compiler/small_joins.h"

#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::compiler {

using namespace ir;

Values with_small_joins_fused(const Values& results, const backend::DeviceProperties& properties) {
  if (properties.is_cpu()) return results;
  return rewrite(results, [&](const Value&, const Value& node) -> Values {
    if (node->op != Op::Concat || node->inputs.size() != 2 || node->size() == 0 ||
        node->size() > properties.launch_cost / 16 ||
        node->inputs[0]->type != node->inputs[1]->type)
      return {};
    const int64_t outer = element_count(node->shape(), 0, node->as<Joining>().axis);
    const Shape both{outer, 2, node->size() / outer / 2};
    const auto twice = [&](const Value& x) {
      return broadcast(reshape(x, {outer, 1, both[2]}), both);
    };
    const Value side = broadcast(reshape(iota(2), {1, 2, 1}), both);
    return {reshape(select(binary(Op::Equal, side, like(side, 0)), twice(node->inputs[0]),
                           twice(node->inputs[1])),
                    node->shape())};
  });
}

}  // namespace tindra::compiler
