// Large matrix products, through the vendor's library.
#pragma once

#include "backends/gpu/driver.h"
#include "device/task.h"

namespace tindra::gpu {

backend::Implementation vendor_matmul(Driver& driver);

}  // namespace tindra::gpu
