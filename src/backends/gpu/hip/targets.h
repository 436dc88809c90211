// What each of AMD's architectures offers a kernel.
#pragma once

#include <string_view>

#include "device/properties.h"

namespace tindra::gpu::hip {

// Those of a typical card of a target such as "gfx906". It sets no name, description or memory.
backend::DeviceProperties properties_of_target(std::string_view target);

}  // namespace tindra::gpu::hip
