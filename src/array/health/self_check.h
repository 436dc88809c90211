// The quick check that a GPU gets when it is opened.
#pragma once

#include "backends/gpu/device.h"

namespace tindra::health {

// Switches off what gives wrong results, and tells the user. Returns why the device cannot be used
// at all, or "". The verdict is kept in the kernel cache, under all that it depends on: Tindra's
// version, the device, its compiler, and `driver`, which names the driver's release.
std::string self_check(gpu::GpuDevice& device, const std::string& driver);

}  // namespace tindra::health
