// The reference that fused recurrences are compared with.
#pragma once

#include "array/access.h"
#include "ir/graph.h"
#include "transforms/decompositions.h"

namespace tindra::testing {

// `arrays` with no recurrence left in them.
inline Arrays by_decomposition(const Arrays& arrays) {
  return arrays_of(ir::rewrite(nodes_of(arrays), [](const ir::Value&, const ir::Value& node) {
    return node->op == ir::Op::Recurrence || node->op == ir::Op::RecurrenceGrad
               ? transforms::decompose(node)
               : ir::Values{};
  }));
}

}  // namespace tindra::testing
