// A Fourier transform as a few stages of matrix products with short transforms, which every device
// does well. Its graph grows only with the logarithm of its length.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// The roots of unity are computed in `precise`, and then rounded to the node's type.
ir::Value decompose_fourier(const ir::Node& node, DType precise);

}  // namespace tindra::transforms
