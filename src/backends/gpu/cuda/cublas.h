// Matrix products through cuBLASLt.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/driver.h"
#include "backends/gpu/streams/stream.h"

#define TINDRA_CUBLAS_CONSTANTS(X)                  \
  X(CUBLAS_STATUS_SUCCESS, 0)                       \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3)                  \
  X(CUBLAS_OP_N, 0)                                 \
  X(CUBLAS_OP_T, 1)                                 \
  X(CUDA_R_32F, 0)                                  \
  X(CUDA_R_16F, 2)                                  \
  X(CUDA_R_16BF, 14)                                \
  X(CUDA_R_64F, 1)                                  \
  X(CUBLAS_COMPUTE_32F, 68)                         \
  X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)               \
  X(CUBLAS_COMPUTE_64F, 70)                         \
  X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                 \
  X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                 \
  X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)               \
  X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)           \
  X(CUBLASLT_EPILOGUE_BIAS, 4)                      \
  X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)          \
  X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
  X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)    \
  X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)  \
  X(CUBLASLT_MATMUL_PREF_IMPL_MASK, 12)             \
  X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)      \
  X(CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, 4)       \
  X(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32, 0x40000)

// The name and the parameters. Each returns a status.
#define TINDRA_CUBLAS_FUNCTIONS(X)                                                               \
  X(cublasLtCreate, Handle*)                                                                     \
  X(cublasLtDestroy, Handle)                                                                     \
  X(cublasLtMatmulDescCreate, Handle*, int, int)                                                 \
  X(cublasLtMatmulDescDestroy, Handle)                                                           \
  X(cublasLtMatmulDescSetAttribute, Handle, int, const void*, std::size_t)                       \
  X(cublasLtMatrixLayoutCreate, Handle*, int, std::uint64_t, std::uint64_t, std::int64_t)        \
  X(cublasLtMatrixLayoutDestroy, Handle)                                                         \
  X(cublasLtMatrixLayoutSetAttribute, Handle, int, const void*, std::size_t)                     \
  X(cublasLtMatmulPreferenceCreate, Handle*)                                                     \
  X(cublasLtMatmulPreferenceDestroy, Handle)                                                     \
  X(cublasLtMatmulPreferenceSetAttribute, Handle, int, const void*, std::size_t)                 \
  X(cublasLtMatmulAlgoGetHeuristic, Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, \
    Heuristic*, int*)                                                                            \
  X(cublasLtMatmul, Handle, Handle, const void*, const void*, Handle, const void*, Handle,       \
    const void*, const void*, Handle, void*, Handle, const Algorithm*, void*, std::size_t, Handle)

namespace tindra::gpu::cuda {

struct Algorithm {
  std::array<std::uint64_t, 8> data;
};

struct Heuristic {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  int status;
  float stages;
  std::array<int, 4> reserved;
};

// The column-major matrix that lies in an operand's memory. cuBLAS is given each operand's
// transpose, which is that matrix itself unless `needs_transpose`.
struct StoredMatrix {
  std::int64_t rows, columns, leading;
  bool needs_transpose;
  bool operator==(const StoredMatrix&) const = default;
};

// `strides` are an operand's, batch first. Throws ValueError if they are of neither order.
StoredMatrix stored_matrix(std::int64_t rows, std::int64_t columns, const Shape& strides);

// The cudaDataType of floats.
int cuda_type(DType dtype);

class Cublas {
 public:
  // Loads the library. Throws DeviceError saying what to install.
  Cublas(const streams::Stream& stream, Target target, bool uses_tf32);
  ~Cublas();
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;

  [[nodiscard]] std::size_t version() const { return cublasLtGetVersion(); }
  // Both operands and the result are aligned to `alignment` bytes, and the workspace to 256.
  [[nodiscard]] std::unique_ptr<VendorPlan> plan(const MatmulShape& shape, int alignment) const;

 private:
  class Plan;
  void check(int status, std::string_view action) const;

  SharedLibrary library;
  TINDRA_CUBLAS_FUNCTIONS(TINDRA_STATUS_FUNCTION)
  const char* (*cublasLtGetStatusString)(int) = library["cublasLtGetStatusString"];
  std::size_t (*cublasLtGetVersion)() = library["cublasLtGetVersion"];
  const streams::Stream& stream_;
  bool uses_tf32_;
  Handle handle_ = nullptr;
};

}  // namespace tindra::gpu::cuda
