// Loops whose condition the device reads, so that the host need not wait for each iteration.
#pragma once

#include "backends/gpu/device.h"

namespace tindra::gpu {

// See Device::record_loop.
std::unique_ptr<backend::RecordedLoop> record_loop(GpuDevice& device, FunctionRef<void()> body,
                                                   backend::Address flags, int64_t count);

}  // namespace tindra::gpu
