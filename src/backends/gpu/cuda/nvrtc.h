// NVIDIA's run-time compiler. It needs no GPU and no driver.
#pragma once

#include <cstddef>
#include <string>

#include "backends/gpu/cuda/api.h"

// The name and the parameters. Each returns a status, which is zero for success.
#define TINDRA_NVRTC_FUNCTIONS(X)                                                   \
  X(nvrtcVersion, int*, int*)                                                       \
  X(nvrtcGetNumSupportedArchs, int*)                                                \
  X(nvrtcGetSupportedArchs, int*)                                                   \
  X(nvrtcCreateProgram, Handle*, const char*, const char*, int, const char* const*, \
    const char* const*)                                                             \
  X(nvrtcDestroyProgram, Handle*)                                                   \
  X(nvrtcCompileProgram, Handle, int, const char* const*)                           \
  X(nvrtcGetProgramLogSize, Handle, std::size_t*)                                   \
  X(nvrtcGetProgramLog, Handle, char*)                                              \
  X(nvrtcGetCUBINSize, Handle, std::size_t*)                                        \
  X(nvrtcGetCUBIN, Handle, char*)

namespace tindra::gpu::cuda {

class Nvrtc {
 public:
  // Loads the newest NVRTC that serves `target`. Throws DeviceError saying what to install.
  explicit Nvrtc(Target target) : Nvrtc(newest(target)) {}

  // Its release and its options: all but the source and the target that decides a cubin.
  [[nodiscard]] const std::string& identity() const { return identity_; }

  // A cubin. Threads may call it at once. Throws DeviceError with the compiler's messages.
  [[nodiscard]] std::string compile(const std::string& source) const;

 private:
  Nvrtc(Target target, int major);
  static Nvrtc newest(Target target);
  void check(int status) const;

  SharedLibrary library;
  TINDRA_NVRTC_FUNCTIONS(TINDRA_STATUS_FUNCTION)
  const char* (*nvrtcGetErrorString)(int) = library["nvrtcGetErrorString"];
  std::string identity_;
  int architecture_ = 0;
  bool has_cache_ = false;
};

}  // namespace tindra::gpu::cuda
