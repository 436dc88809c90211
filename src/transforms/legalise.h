// From a function as it was traced to the primitives that the other passes know.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// Replaces each named operation by its decomposition, fuses the recurrences of each loop that asks
// for it, and does arithmetic on 16-bit floats in float32, between casts. It does so in bodies too.
//
// Nodes change in place and keep their meaning, so that a derivative shares its work with every
// other use of what it went through. Pass it no node of a body or of a `Traced`, which are shared.
void legalise(const ir::Values& values);

}  // namespace tindra::transforms
