#include "ir/scan.h"

#include <algorithm>
#include <unordered_set>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {
namespace {

Closure close_body(const Values& parameters, const Values& results) {
  std::unordered_set<const Node*> varying;
  std::uint64_t oldest = UINT64_MAX;
  for (const Value& parameter : parameters) {
    varying.insert(parameter.get());
    oldest = std::min(oldest, parameter->serial);
  }
  const auto is_older = [&](const Node& node) { return node.serial < oldest; };
  for (const Value& node : topological_order(results, is_older)) {
    if (std::ranges::any_of(node->inputs,
                            [&](const Value& x) { return varying.contains(x.get()); })) {
      varying.insert(node.get());
    }
  }
  // Constants and views cost nothing inside the loop, but would be copied outside it. A slice stays
  // outside, so that its cotangent is padded once instead of at every turn.
  return close_over(parameters, results, [&](const Node& node) {
    return !varying.contains(&node) && !generated_source(node) &&
           (!is_view(node.op) || node.op == Op::Slice);
  });
}

}  // namespace

ScanLayout scan_layout(const Node& node) {
  const auto& at = node.attributes;
  return {at[0], at[1] != 0, static_cast<std::size_t>(at[2]), static_cast<std::size_t>(at[3]),
          numbered_text(at[4])};
}

Values scan(const ScanLayout& layout, const Values& carries, const Values& inputs,
            const Values& parameters, const Values& results) {
  std::vector<Type> types = types_of(carries);
  for (const Value& row : joined(part(results, carries.size()), carries)) {
    types.push_back({row->dtype(), with_leading(layout.length, row->shape())});
  }
  if (layout.length == 0 || types.empty()) {
    Values unchanged = carries;
    while (unchanged.size() < results.size()) unchanged.push_back(full(types[unchanged.size()], 0));
    return unchanged;
  }
  const Closure body = close_body(parameters, results);
  return part(make_results(Op::Scan, std::move(types), joined(carries, inputs, body.captured),
                           {layout.length, layout.reverse, std::ssize(carries), std::ssize(inputs),
                            text_number(layout.why_unfused)},
                           body.graph),
              0, results.size());
}

}  // namespace tindra::ir
