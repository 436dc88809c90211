// Keeps weights as narrow as they are stored until they are used.
#pragma once

#include "device/device.h"

namespace tindra::compiler {

// Makes each product with a stored_matrix a PackedMatmul, if the device has an implementation that
// takes it, and has a lookup in a table of 4-bit codes unpack only its rows. That goes for a loop's
// body too, where the decoding would otherwise be done before the loop, into memory.
// It takes simplified results, and returns the same nodes if it finds nothing to do.
ir::Values with_packed_weights(const ir::Values& results, const backend::Device& device);

}  // namespace tindra::compiler
