// On a GPU, a small concatenation costs a launch that its consumer has to wait for.
#pragma once

#include "device/properties.h"
#include "ir/node.h"

namespace tindra::compiler {

// Makes each small concatenation of two like pieces, such as a rotary embedding's, a choice between
// them, which fuses into its consumer.
ir::Values with_small_joins_fused(const ir::Values& results,
                                  const backend::DeviceProperties& properties);

}  // namespace tindra::compiler
