// Making the body of a loop or of a Custom.
#pragma once

#include "ir/graph.h"

namespace tindra::ir {

// Captures whatever depends on none of `parameters`, so that it is computed once, outside.
Closure close_body(const Values& parameters, const Values& results);

}  // namespace tindra::ir
