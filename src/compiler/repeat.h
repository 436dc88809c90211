// Turns a Scan into a Repeat: a loop whose body only updates buffers in place.
//
// A Repeat's attributes are its number of turns and of carries. Its operands are the carries'
// initial values and then what the body only reads. Its results are the carries and then the
// stacked outputs. The body takes the operands and then the stacked outputs; it returns the new
// carries and a WriteRow(stack, index, row) for each output.
#pragma once

#include "ir/node.h"

namespace tindra::compiler {

ir::Values lower_scans(const ir::Values& results);

}  // namespace tindra::compiler
