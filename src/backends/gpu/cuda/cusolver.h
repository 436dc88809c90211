// Factorisations through cuSOLVER.
#pragma once

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/streams/stream.h"
#include "device/task.h"

#define TINDRA_CUSOLVER_CONSTANTS(X) \
  X(CUSOLVER_STATUS_SUCCESS, 0)      \
  X(CUSOLVER_STATUS_ALLOC_FAILED, 2) \
  X(CUSOLVER_EIG_MODE_VECTOR, 1)     \
  X(CUBLAS_FILL_MODE_LOWER, 0)       \
  X(CUBLAS_FILL_MODE_UPPER, 1)

// The name and the parameters. Each returns a status.
#define TINDRA_CUSOLVER_FUNCTIONS(X)                                                               \
  X(cusolverGetVersion, int*)                                                                      \
  X(cusolverDnCreate, Handle*)                                                                     \
  X(cusolverDnDestroy, Handle)                                                                     \
  X(cusolverDnSetStream, Handle, Handle)                                                           \
  X(cusolverDnXpotrf_bufferSize, Handle, Handle, int, int64_t, int, void*, int64_t, int, size_t*,  \
    size_t*)                                                                                       \
  X(cusolverDnXpotrf, Handle, Handle, int, int64_t, int, void*, int64_t, int, void*, size_t,       \
    void*, size_t, int*)                                                                           \
  X(cusolverDnXgetrf_bufferSize, Handle, Handle, int64_t, int64_t, int, void*, int64_t, int,       \
    size_t*, size_t*)                                                                              \
  X(cusolverDnXgetrf, Handle, Handle, int64_t, int64_t, int, void*, int64_t, int64_t*, int, void*, \
    size_t, void*, size_t, int*)                                                                   \
  X(cusolverDnXgeqrf_bufferSize, Handle, Handle, int64_t, int64_t, int, void*, int64_t, int,       \
    void*, int, size_t*, size_t*)                                                                  \
  X(cusolverDnXgeqrf, Handle, Handle, int64_t, int64_t, int, void*, int64_t, int, void*, int,      \
    void*, size_t, void*, size_t, int*)                                                            \
  X(cusolverDnSorgqr_bufferSize, Handle, int, int, int, float*, int, float*, int*)                 \
  X(cusolverDnDorgqr_bufferSize, Handle, int, int, int, double*, int, double*, int*)               \
  X(cusolverDnSorgqr, Handle, int, int, int, float*, int, float*, float*, int, int*)               \
  X(cusolverDnDorgqr, Handle, int, int, int, double*, int, double*, double*, int, int*)            \
  X(cusolverDnXsyevd_bufferSize, Handle, Handle, int, int, int64_t, int, void*, int64_t, int,      \
    void*, int, size_t*, size_t*)                                                                  \
  X(cusolverDnXsyevd, Handle, Handle, int, int, int64_t, int, void*, int64_t, int, void*, int,     \
    void*, size_t, void*, size_t, int*)                                                            \
  X(cusolverDnXgesvd_bufferSize, Handle, Handle, signed char, signed char, int64_t, int64_t, int,  \
    void*, int64_t, int, void*, int, void*, int64_t, int, void*, int64_t, int, size_t*, size_t*)   \
  X(cusolverDnXgesvd, Handle, Handle, signed char, signed char, int64_t, int64_t, int, void*,      \
    int64_t, int, void*, int, void*, int64_t, int, void*, int64_t, int, void*, size_t, void*,      \
    size_t, int*)                                                                                  \
  X(cusolverDnXgesvdp_bufferSize, Handle, Handle, int, int, int64_t, int64_t, int, void*, int64_t, \
    int, void*, int, void*, int64_t, int, void*, int64_t, int, size_t*, size_t*)                   \
  X(cusolverDnXgesvdp, Handle, Handle, int, int, int64_t, int64_t, int, void*, int64_t, int,       \
    void*, int, void*, int64_t, int, void*, int64_t, int, void*, size_t, void*, size_t, int*,      \
    double*)

namespace tindra::gpu::cuda {

class Cusolver {
 public:
  // Loads the library. Throws DeviceError saying what to install.
  Cusolver(streams::Stream& stream, Target target);
  ~Cusolver();
  Cusolver(const Cusolver&) = delete;
  Cusolver& operator=(const Cusolver&) = delete;

  [[nodiscard]] int version() const;
  // For a Factorise.
  [[nodiscard]] std::unique_ptr<backend::Kernel> kernel(const backend::Task& task) const;

 private:
  class Routine;

  SharedLibrary library;
  TINDRA_CUSOLVER_FUNCTIONS(TINDRA_STATUS_FUNCTION)
  streams::Stream& stream_;
  Handle handle_ = nullptr;
};

}  // namespace tindra::gpu::cuda
