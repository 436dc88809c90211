#include "backends/gpu/device.h"

#include "core/text.h"

namespace tindra::gpu {

std::unique_ptr<backend::Device> make_device(std::unique_ptr<Driver> driver) {
  fail<DeviceError>(driver->facts().name, " has no kernels yet");
}

}  // namespace tindra::gpu
