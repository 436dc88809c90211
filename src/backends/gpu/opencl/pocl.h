// Steering PoCL round the faults of its compiler, each of which gives wrong results in silence.
#pragma once

#include <string>

#include "backends/gpu/opencl/api.h"

namespace tindra::gpu::opencl {

bool is_pocl(Handle platform);
// Call it before the platform's devices are listed. It does nothing to other platforms.
void prepare_pocl(Handle platform);
// What to add to the build options of PoCL's CPU device.
std::string pocl_cpu_options(Handle platform);

}  // namespace tindra::gpu::opencl
