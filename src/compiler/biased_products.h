// Gives a product's bias to a library, which can run no epilogue of ours.
#pragma once

#include "device/device.h"

namespace tindra::compiler {

// Makes a BiasedMatmul of each product that has a vector added to every row and no other use, if
// the product's implementation takes no epilogue and the device has one for the two together.
// It takes simplified results, and returns the same nodes if it finds nothing to do.
ir::Values with_biased_products(const ir::Values& results, const backend::Device& device);

}  // namespace tindra::compiler
