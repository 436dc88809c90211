// The quick check that a GPU gets when it is opened. src/doctor supplies it, since its probes are
// written with the operations above this layer.
#pragma once

#include "backends/gpu/device.h"
#include "backends/gpu/driver_kinds.h"

namespace tindra::health {

// Switches off what gives wrong results, and tells the user. Returns why the device cannot be used
// at all, or "". The verdict is kept in the kernel cache, under Tindra's version, the card, its
// driver and its compiler. Convolution, attention and vendors' libraries are checked when first
// chosen.
std::string self_check(gpu::GpuDevice& device, const gpu::About& about);

}  // namespace tindra::health
