// What a report says of a GPU, beyond the facts that shape its kernels.
#pragma once

#include <string>

namespace tindra::gpu {

struct About {
  std::string architecture;  // Such as "sm_90" or "gfx906".
  std::string driver;        // Such as "580.95.05 (CUDA 13.0)".
};

// Each takes the number of one of its driver's candidates.
About about_cuda(int number);
About about_opencl(int number);

}  // namespace tindra::gpu
