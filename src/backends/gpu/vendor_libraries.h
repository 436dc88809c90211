// Large matrix products and convolutions, through the vendor's libraries.
#pragma once

#include "backends/gpu/driver.h"
#include "device/task.h"

namespace tindra::gpu {

backend::Implementation vendor_matmul(Driver& driver);
backend::Implementation even_padding(Driver& driver);
backend::Implementation vendor_convolution(Driver& driver);

}  // namespace tindra::gpu
