#include "backends/gpu/cuda/cublas.h"

#include <algorithm>
#include <climits>

#include "backends/gpu/process_guard.h"
#include "core/float16.h"
#include "core/format.h"
#include "core/vectors.h"

namespace tindra::gpu::cuda {
namespace {

TINDRA_CUBLAS_CONSTANTS(TINDRA_CONSTANT)

// What NVIDIA recommends for Hopper and later. A plan reports the part of it that it needs.
constexpr std::uint64_t kMostWorkspace = std::uint64_t{32} << 20;

struct Destroy {
  int (*function)(Handle) = nullptr;
  void operator()(Handle handle) const {
    if (drivers_are_usable()) function(handle);
  }
};
using Descriptor = std::unique_ptr<void, Destroy>;

}  // namespace

int cuda_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float32: return CUDA_R_32F;
    case DType::Float64: return CUDA_R_64F;
    default: fail<TypeError>("cuBLAS: received ", dtype, ", expected floats");
  }
}

StoredMatrix stored_matrix(std::int64_t rows, std::int64_t columns, const Shape& strides) {
  // The stride of an axis with one element means nothing, but cuBLAS checks it all the same.
  const std::int64_t down = strides.at(1);
  const std::int64_t across = strides.at(2);
  if ((columns == 1 || across == 1) && (rows == 1 || down >= columns)) {
    return {columns, rows, rows == 1 ? columns : down, false};
  }
  if ((rows == 1 || down == 1) && (columns == 1 || across >= rows)) {
    return {rows, columns, columns == 1 ? rows : across, true};
  }
  fail("matmul: received strides ", strides, " for matrices of shape ", Shape{rows, columns},
       ", expected row-major or column-major ones");
}

// cuBLAS is column-major, so it is asked for the result's transpose: b' times a'.
class Cublas::Plan final : public VendorPlan {
 public:
  Plan(const Cublas& library, const MatmulShape& shape, int alignment)
      : lt_(library),
        is_double_(shape.dtype == DType::Float64),
        is_half_(is_half(shape.dtype)),
        uses_tf32_(shape.dtype == DType::Float32 && (library.uses_tf32_ || shape.is_coarse)),
        type_(cuda_type(shape.dtype)) {
    if (shape.batch > INT_MAX) fail("cuBLAS: a batch of ", shape.batch, " is too large");
    const StoredMatrix a = stored_matrix(shape.m, shape.k, shape.a_strides);
    const StoredMatrix b = stored_matrix(shape.k, shape.n, shape.b_strides);
    a_ = layout(a, shape.batch, shape.a_strides[0]);
    b_ = layout(b, shape.batch, shape.b_strides[0]);
    result_ = layout({shape.n, shape.m, shape.n, false}, shape.batch, shape.m * shape.n);

    operation_ = create(lt_.cublasLtMatmulDescCreate, lt_.cublasLtMatmulDescDestroy,
                        is_double_   ? CUBLAS_COMPUTE_64F
                        : uses_tf32_ ? CUBLAS_COMPUTE_32F_FAST_TF32
                                     : CUBLAS_COMPUTE_32F,
                        is_half_ ? CUDA_R_32F : type_);
    set(lt_.cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_TRANSA,
        b.needs_transpose ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(lt_.cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_TRANSB,
        a.needs_transpose ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (shape.has_bias) {
      set(lt_.cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_EPILOGUE,
          CUBLASLT_EPILOGUE_BIAS);
      set_bias(static_cast<std::uintptr_t>(alignment));  // Planning looks only at its alignment.
    }

    const Descriptor wishes = preference(std::max<std::size_t>(alignment, itemsize(shape.dtype)));
    const std::string action =
        cat("plan a ", shape.dtype,
            " product of (batch, m, n, k) = ", Shape{shape.batch, shape.m, shape.n, shape.k});
    int found = 0;
    lt_.check(lt_.cublasLtMatmulAlgoGetHeuristic(lt_.handle_, operation_.get(), b_.get(), a_.get(),
                                                 result_.get(), result_.get(), wishes.get(), 1,
                                                 &choice_, &found),
              action);
    if (found == 0) fail<DeviceError>("cuBLAS failed to ", action, ": it has no algorithm");
    lt_.check(choice_.status, action);
  }

  [[nodiscard]] std::int64_t workspace_bytes() const override {
    return static_cast<std::int64_t>(choice_.workspace_bytes);
  }

  void launch(backend::Buffers operands, backend::Address result,
              backend::Address workspace) override {
    static constexpr std::array<float, 2> kFloats{0, 1};
    static constexpr std::array<double, 2> kDoubles{0, 1};
    const auto scalar = [&](int value) -> const void* {
      if (is_double_) return &kDoubles[value];
      return &kFloats[value];
    };
    const backend::Address a = operands[0], b = operands[1];
    if (operands.size() > 2) set_bias(operands[2].pointer());
    Handle stream = lt_.stream_.enter();
    void* scratch = choice_.workspace_bytes ? workspace.pointer() : nullptr;
    lt_.check(lt_.cublasLtMatmul(lt_.handle_, operation_.get(), scalar(1), b.pointer(), b_.get(),
                                 a.pointer(), a_.get(), scalar(0), result.pointer(), result_.get(),
                                 result.pointer(), result_.get(), &choice_.algorithm, scratch,
                                 choice_.workspace_bytes, stream),
              "multiply matrices");
  }

 private:
  template <class Create, class... Arguments>
  Descriptor create(Create function, int (*destroy)(Handle), Arguments... arguments) const {
    Handle handle = nullptr;
    lt_.check(function(&handle, arguments...), "describe a product");
    return {handle, Destroy{destroy}};
  }

  template <class Set, class T>
  void set(Set function, const Descriptor& descriptor, int attribute, T value) const {
    lt_.check(function(descriptor.get(), attribute, &value, sizeof value), "describe a product");
  }

  template <class Pointer>
  void set_bias(Pointer bias) const {
    set(lt_.cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }

  [[nodiscard]] Descriptor layout(const StoredMatrix& matrix, std::int64_t batch,
                                  std::int64_t batch_stride) const {
    Descriptor result = create(lt_.cublasLtMatrixLayoutCreate, lt_.cublasLtMatrixLayoutDestroy,
                               type_, matrix.rows, matrix.columns, matrix.leading);
    if (batch > 1) {
      const auto function = lt_.cublasLtMatrixLayoutSetAttribute;
      set(function, result, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch));
      set(function, result, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride);
    }
    return result;
  }

  [[nodiscard]] Descriptor preference(std::size_t alignment) const {
    Descriptor result =
        create(lt_.cublasLtMatmulPreferenceCreate, lt_.cublasLtMatmulPreferenceDestroy);
    const auto function = lt_.cublasLtMatmulPreferenceSetAttribute;
    set(function, result, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
    // A split sum is finished by a second kernel, in a fixed order, and never in place.
    set(function, result, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        static_cast<std::uint32_t>(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE |
                                   (is_half_ ? 0 : CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE)));
    if (!uses_tf32_) {
      set(function, result, CUBLASLT_MATMUL_PREF_IMPL_MASK,
          ~std::uint64_t{CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32});
    }
    for (const int attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      set(function, result, attribute,
          static_cast<std::uint32_t>(std::min<std::size_t>(alignment, 256)));
    }
    return result;
  }

  const Cublas& lt_;
  bool is_double_, is_half_, uses_tf32_;
  int type_;
  Descriptor a_, b_, result_, operation_;
  Heuristic choice_{};
};

Cublas::Cublas(const streams::Stream& stream, Target target, bool uses_tf32)
    : library(load_toolkit_library("libcublasLt.so.", target)),
      stream_(stream),
      uses_tf32_(uses_tf32) {
  stream_.enter();
  check(cublasLtCreate(&handle_), "start");
  note_driver_started();
}

Cublas::~Cublas() {
  if (stream_.try_enter()) cublasLtDestroy(handle_);
}

void Cublas::check(int status, std::string_view action) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message =
      cat("cuBLAS failed to ", action, ": ", cublasLtGetStatusString(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw MemoryError(message);
  throw DeviceError(message);
}

std::unique_ptr<VendorPlan> Cublas::plan(const MatmulShape& shape, int alignment) const {
  stream_.enter();
  return std::make_unique<Plan>(*this, shape, alignment);
}

}  // namespace tindra::gpu::cuda
