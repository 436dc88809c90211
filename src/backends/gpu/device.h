// The GPU back end, on any driver.
#pragma once

#include "backends/gpu/driver.h"
#include "backends/gpu/kernel_library.h"
#include "device/device.h"

namespace tindra::gpu {

// What `make_device` makes, for those who write a kernel of their own. `finish_preparing` builds
// it.
class GpuDevice : public backend::Device {
 public:
  virtual Driver& driver() = 0;
  virtual KernelLibrary& library() = 0;
};

std::unique_ptr<GpuDevice> make_device(std::unique_ptr<Driver> driver);

}  // namespace tindra::gpu
