// Exchanging values among the lanes of a warp, which OpenCL calls a subgroup.
#pragma once

#include <string>

#include "backends/gpu/driver.h"

namespace tindra::gpu {

// For a kernel of `threads`, defines SHUFFLES as the lanes that exchange, or as 1 if none do;
// SHUFFLE_XOR(T, to, x, mask), a statement; and SHUFFLING, which goes before KERNEL.
std::string shuffles(Language language, const backend::DeviceProperties& properties, int threads);

}  // namespace tindra::gpu
