// Lets each Scatter write over its operand, where nothing needs the old value afterwards.
#pragma once

#include "compiler/group.h"

namespace tindra::compiler {

// Gives a Scatter's buffer the home of its operand's, and puts it after the operand's other
// readers. Where that cannot be, a copy of the operand comes first. A parameter is written over
// only if the program is to replace it in any case.
void place_scatters(Groups& groups, const Updates& updates);

// Makes the tasks name homes in place of the buffers that they were scheduled with.
void move_to_homes(Plan& plan, const std::vector<int>& homes);

}  // namespace tindra::compiler
