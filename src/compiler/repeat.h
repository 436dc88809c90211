// Turns a Scan or a While into a Repeat: a loop whose body only updates buffers in place.
//
// A Repeat's operands are the carries'
// initial values and then what the body only reads. Its results are the carries and then the
// stacked outputs. The body takes the operands and then the stacked outputs; it returns the new
// carries and a WriteRow(stack, index, row) for each output.
#pragma once

#include "ir/scan.h"

namespace tindra::compiler {

ir::Values lower_loops(const ir::Values& results);

}  // namespace tindra::compiler
