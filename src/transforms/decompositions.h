// What each big operation means, in smaller primitives. A decomposition is always right, runs on
// every device, and is what faster implementations are tested against.
#pragma once

#include "core/function_ref.h"
#include "ir/node.h"

namespace tindra::transforms {

// One value for each result of `node`, whose primitive has the trait kDecomposes.
ir::Values decompose(const ir::Value& node);

// The results of a RecurrenceGrad, from any function of its operands that equals the Recurrence.
ir::Values differentiate_recurrence(const ir::Node& gradient,
                                    FunctionRef<ir::Values(const ir::Values&)> forward);

}  // namespace tindra::transforms
