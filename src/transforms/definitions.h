// What each big operation means, in smaller primitives. A definition is always right, runs on every
// device, and is what faster implementations are tested against.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

bool has_definition(ir::Op op);

// One value for each result of `node`.
ir::Values define(const ir::Value& node);

}  // namespace tindra::transforms
