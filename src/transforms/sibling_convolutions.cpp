#include "transforms/sibling_convolutions.h"

#include <map>

#include "core/lru_cache.h"
#include "ir/bodies.h"
#include "ir/builder.h"
#include "ir/convolution.h"

namespace tindra::transforms {

using namespace ir;

Values with_joined_convolutions(const Graph& body) {
  const auto varying = dependents(body.parameters, body.results);
  const auto is_outside = [&](const Node& node) { return !varying.contains(&node); };
  std::map<std::string, Values> by_input;
  NodeMap<const Values*> siblings;
  for (const Value& node : topological_order(body.results, is_outside)) {
    if (node->op != Op::Convolution || is_outside(*node) || !is_outside(*node->inputs[1])) continue;
    const Convolution form = convolution_of(*node);
    if (form.gives != Convolved::Output || form.groups > 1) continue;
    const Node* x = node->inputs[0].get();
    while (x->op == Op::Reshape || x->op == Op::Copy) x = x->inputs[0].get();
    std::string key;
    append_signature(key, *node);
    for (const ConvolutionAxis& axis : form.axes) append_bytes(key, axis);
    append_bytes(key, x->serial);
    by_input[key].push_back(node);
    siblings[node.get()] = &by_input[key];
  }

  NodeMap<Value> slices;
  return rewrite(body.results, is_outside, [&](const Value& old, const Value& copy) -> Values {
    const auto found = siblings.find(old.get());
    if (found == siblings.end() || found->second->size() == 1) return {};
    if (!slices.contains(old.get())) {
      Convolution form = convolution_of(*copy);
      const int64_t each = std::exchange(form.filters, form.filters * std::ssize(*found->second));
      Values filters;
      for (const Value& sibling : *found->second) filters.push_back(sibling->inputs[1]);
      const Value all = convolution(form, copy->inputs[0], concat(filters, 0));
      for (int64_t start = 0; const Value& sibling : *found->second)
        slices[sibling.get()] =
            slice_axis(all, kSpatialAxes + 1, std::exchange(start, start + each), each);
    }
    return {slices.at(old.get())};
  });
}

}  // namespace tindra::transforms
