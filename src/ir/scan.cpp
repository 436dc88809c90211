#include "ir/scan.h"

#include "core/vectors.h"
#include "ir/bodies.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {

ScanLayout scan_layout(const Node& node) {
  const auto& at = node.attributes;
  return {at[0],
          at[1] != 0,
          static_cast<std::size_t>(at[2]),
          static_cast<std::size_t>(at[3]),
          numbered_text(at[5]),
          at[4] != 0};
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
                            layout.stops, text_number(layout.why_unfused)},
                           body.graph),
              0, results.size());
}

}  // namespace tindra::ir
