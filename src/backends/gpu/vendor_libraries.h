// Large matrix products, convolutions and Fourier transforms, through the vendor's libraries.
#pragma once

#include "backends/gpu/driver.h"
#include "device/task.h"

namespace tindra::gpu {

backend::Implementation vendor_matmul(Driver& driver);
backend::Implementation vendor_biased_matmul(Driver& driver);
backend::Implementation even_padding(Driver& driver);
backend::Implementation vendor_convolution(Driver& driver);
// The second takes only whole transforms with no scale: of complex numbers, or forwards from real
// ones to the first half. The first puts any other in that form.
backend::Implementation fourier_for_vendor(Driver& driver);
backend::Implementation vendor_fourier(Driver& driver);

}  // namespace tindra::gpu
