#include "transforms/plain_loops.h"

#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "transforms/definitions.h"

namespace tindra::transforms {

using namespace ir;

Values with_plain_loops(const Values& results) {
  return rewrite(results, [](const Value&, const Value& node) -> Values {
    if (node->op == Op::Recurrence || node->op == Op::RecurrenceGrad) return define(node);
    if (node->op != Op::Scan || scan_layout(*node).why_unfused.empty()) return {};
    std::vector<int64_t> attributes = node->attributes;
    attributes.back() = text_number("");
    return make_results(Op::Scan, node->results, node->inputs, attributes, node->body);
  });
}

}  // namespace tindra::transforms
