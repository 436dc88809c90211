#include "transforms/plain_loops.h"

#include "ir/graph.h"
#include "ir/scan.h"
#include "transforms/decompositions.h"

namespace tindra::transforms {

using namespace ir;

Values with_plain_loops(const Values& results) {
  return rewrite(results, [](const Value&, const Value& node) -> Values {
    if (node->op == Op::Recurrence || node->op == Op::RecurrenceGrad) return decompose(node);
    if (node->op != Op::Scan || node->as<ScanLayout>().why_unfused.empty()) return {};
    ScanLayout layout = node->as<ScanLayout>();
    layout.why_unfused.clear();
    return make_results(Op::Scan, node->results, node->inputs, layout, node->body);
  });
}

}  // namespace tindra::transforms
