#include "transforms/linalg_rules.h"

#include "core/text.h"

namespace tindra::transforms {

ir::Value linalg_derivative(const ir::Value& node, const ir::Values&, std::size_t) {
  fail<UnsupportedError>(op_name(node->op), " has no derivative");
}

ir::Values define_linalg(const ir::Value& node) {
  fail<UnsupportedError>(op_name(node->op), " has no definition");
}

}  // namespace tindra::transforms
