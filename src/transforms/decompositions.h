// What each big operation means, in smaller primitives. A decomposition is always right, runs on
// every device, and is what faster implementations are tested against.
#pragma once

#include "core/function_ref.h"
#include "ir/node.h"

namespace tindra::transforms {

// One value for each result of `node`, whose primitive has the trait kDecomposes.
// It may use float64 for tables of constants if `has_float64`.
ir::Values decompose(const ir::Value& node, bool has_float64 = false);

// The results of a RecurrenceGrad, from any function of its operands that equals the Recurrence.
ir::Values differentiate_recurrence(const ir::Node& gradient,
                                    FunctionRef<ir::Values(const ir::Values&)> forward);

}  // namespace tindra::transforms
