// The GPU back end, on any driver.
#pragma once

#include "backends/gpu/driver.h"
#include "device/device.h"

namespace tindra::gpu {

std::unique_ptr<backend::Device> make_device(std::unique_ptr<Driver> driver);

}  // namespace tindra::gpu
