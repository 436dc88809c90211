// The OpenCL devices of every platform, and what their drivers say of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/gpu/driver_kinds.h"
#include "backends/gpu/opencl/api.h"

namespace tindra::gpu::opencl {

struct DeviceInfo {
  Handle platform = nullptr;
  Handle device = nullptr;
  Candidate candidate;
  backend::DeviceProperties properties;
  std::string build_options;
  std::string versions;  // Of everything that compiles for it.
  // PoCL generates a kernel's machine code at its first launch, and keeps it in a cache of its own.
  bool is_pocl = false;
  // Mesa does so too. Each uses a thread of its own, which crashes if the process exits meanwhile.
  bool compiles_at_launch = false;
  // NVIDIA's driver says 256 threads for every kernel, and Mesa's 32. Both run larger blocks.
  bool understates_blocks = false;
  // Mesa's CPU device. It cuts long loops short, and its kernels take a LoopCheck to say so.
  bool is_llvmpipe = false;
};

// In the order of their numbers. Throws DeviceError, saying what is missing, if there is none.
const std::vector<DeviceInfo>& devices();
About about(int number);

bool is_pocl(Handle platform);
// Call it before the platform's devices are listed. It does nothing to other platforms.
void prepare_pocl(Handle platform);
// What to add to the build options of PoCL's CPU device.
std::string pocl_cpu_options(Handle platform);

}  // namespace tindra::gpu::opencl
