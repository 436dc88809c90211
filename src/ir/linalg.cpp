#include "ir/linalg.h"

#include "core/text.h"

namespace tindra::ir {

void verify_linalg(const Node& node) { fail<UnsupportedError>(op_name(node.op), " is not built"); }

}  // namespace tindra::ir
