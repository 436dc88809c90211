// The self-check of shuffles, which no graph's kernels use and so no probe can reach.
#pragma once

#include "backends/gpu/device.h"

namespace tindra::gpu {

// The device's properties, without shuffles if they are wrong. OpenCL does not promise that a
// subgroup is a run of threads.
backend::DeviceProperties with_checked_shuffles(GpuDevice& device);

}  // namespace tindra::gpu
