// Fourier transforms through cuFFT.
#pragma once

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/streams/stream.h"
#include "device/task.h"

#define TINDRA_CUFFT_CONSTANTS(X) \
  X(CUFFT_SUCCESS, 0)             \
  X(CUFFT_ALLOC_FAILED, 2)        \
  X(CUFFT_R2C, 0x2a)              \
  X(CUFFT_C2C, 0x29)              \
  X(CUFFT_D2Z, 0x6a)              \
  X(CUFFT_Z2Z, 0x69)

// The name and the parameters. Each returns a status.
#define TINDRA_CUFFT_FUNCTIONS(X)                                                            \
  X(cufftGetVersion, int*)                                                                   \
  X(cufftCreate, int*)                                                                       \
  X(cufftDestroy, int)                                                                       \
  X(cufftSetAutoAllocation, int, int)                                                        \
  X(cufftMakePlanMany64, int, int, long long*, long long*, long long, long long, long long*, \
    long long, long long, int, long long, std::size_t*)                                      \
  X(cufftSetStream, int, Handle)                                                             \
  X(cufftSetWorkArea, int, void*)                                                            \
  X(cufftXtExec, int, void*, void*, int)

namespace tindra::gpu::cuda {

class Cufft {
 public:
  // Loads the library. Throws DeviceError saying what to install.
  Cufft(const streams::Stream& stream, Target target);

  [[nodiscard]] int version() const;
  // For a whole transform; see vendor_libraries.h.
  [[nodiscard]] std::unique_ptr<backend::Kernel> kernel(const backend::Task& task) const;

 private:
  class Transform;

  SharedLibrary library;
  TINDRA_CUFFT_FUNCTIONS(TINDRA_STATUS_FUNCTION)
  const streams::Stream& stream_;
};

}  // namespace tindra::gpu::cuda
