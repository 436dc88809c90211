// The loop whose number of iterations is not known beforehand.
//
// A While's operands are its carries and then values that every iteration shares. Its body takes
// the same and returns the new carries. Carry 0 is a scalar bool:
//     while (carries[0]) carries = body(carries, shared);
// Its results are the final carries.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// The final carries of a loop whose body computes `next` from `parameters`, one for each carry.
// Whatever depends on none of them is computed once, outside the loop, even if it takes no
// iteration.
Values while_loop(const Values& carries, const Values& parameters, const Values& next);

}  // namespace tindra::ir
