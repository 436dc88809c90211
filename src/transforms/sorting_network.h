// The plain decomposition of Argsort.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

ir::Value decompose_argsort(const ir::Node& node);

}  // namespace tindra::transforms
