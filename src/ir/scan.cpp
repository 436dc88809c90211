#include "ir/scan.h"

#include "core/vectors.h"
#include "ir/bodies.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {

void ScanLayout::describe(Fields& fields) const {
  fields.number("length", length);
  fields.number("reverse", reverse);
  fields.number("carries", static_cast<int64_t>(carries));
  fields.number("inputs", static_cast<int64_t>(inputs));
  fields.number("stops", stops);
  if (fuses) fields.number("fuses", fuses);
  fields.text("why_unfused", why_unfused);
}

void RepeatLayout::describe(Fields& fields) const {
  fields.number("iterations", iterations);
  fields.number("carries", static_cast<int64_t>(carries));
  fields.number("stops", stops);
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
                           ScanLayout{layout.length, layout.reverse, carries.size(), inputs.size(),
                                      layout.why_unfused, layout.stops, layout.fuses},
                           body.graph),
              0, results.size());
}

}  // namespace tindra::ir
