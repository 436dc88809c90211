// Making the body of a loop or of a Custom.
#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace tindra::ir {

// `sources`, and those of the nodes up to `results` that depend on one of them.
std::unordered_set<const Node*> dependents(const Values& sources, const Values& results);

// Captures whatever depends on none of `parameters`, so that it is computed once, outside.
Closure close_body(const Values& parameters, const Values& results);

}  // namespace tindra::ir
