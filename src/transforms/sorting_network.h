// The plain definition of Argsort.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

ir::Value define_argsort(const ir::Node& node);

}  // namespace tindra::transforms
