#include <algorithm>
#include <bit>

#include "backends/cpu/blas.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "core/interrupts.h"
#include "core/text.h"

namespace tindra::cpu {
namespace {

constexpr int kRowMajor = 101, kAsItIs = 111, kTransposed = 112;

template <class T>
using CblasGemm = void(int order, int trans_a, int trans_b, int m, int n, int k, T alpha,
                       const T* a, int lda, const T* b, int ldb, T beta, T* c, int ldc);

// An operand as BLAS wants it.
struct Matrix {
  Matrix(const backend::Operand& operand, const Shape& shape) : at(operand) {
    const bool row_major =
        (shape[2] == 1 || at.strides[2] == 1) && (shape[1] == 1 || at.strides[1] >= shape[2]);
    const int outer = row_major ? 1 : 2;
    form = row_major ? kAsItIs : kTransposed;
    leading = static_cast<int>(shape[outer] == 1 ? shape[3 - outer] : at.strides[outer]);
  }

  template <class T>
  const T* element(backend::Buffers buffers, int64_t batch, int64_t row, int64_t column) const {
    return elements<T>(buffers, at.buffer) + at.offset + batch * at.strides[0] +
           row * at.strides[1] + column * at.strides[2];
  }

  backend::Operand at;
  int form;
  int leading;
};

template <class T>
class MatmulKernel : public backend::Kernel {
 public:
  explicit MatmulKernel(const backend::Task& task)
      : gemm_(reinterpret_cast<CblasGemm<T>*>(
            openblas_symbol(sizeof(T) == 4 ? "cblas_sgemm" : "cblas_dgemm"))),
        a_(task.operands[0], task.node->inputs[0]->shape()),
        b_(task.operands[1], task.node->inputs[1]->shape()),
        result_(task.results[0]),
        batch_(task.node->shape()[0]),
        m_(task.node->shape()[1]),
        n_(task.node->shape()[2]),
        k_(task.node->inputs[0]->shape()[2]),
        depth_(depth_of_cut()),
        cuts_(ceil_div(k_, depth_)),
        block_m_(m_),
        block_n_(n_) {
    if (!gemm_) fail<DeviceError>(openblas().path(), " has no CBLAS interface");
    // Each block packs its own operands, so there is one a thread, as square as can be.
    // A huge product has more, between which it can be interrupted.
    constexpr int64_t kLeastWork = 1 << 17, kMostWork = int64_t{1} << 35;
    const int64_t threads = ceil_div(thread_count(), batch_ * cuts_);
    const int64_t wanted =
        std::min(round_up(ceil_div(m_ * n_, ceil_div(kMostWork, depth_)), threads),
                 m_ * n_ / ceil_div(kLeastWork, depth_));
    if (cuts_ > 1) scratch_bytes = cuts_ * task.node->type.bytes();
    for (int64_t down = 1; down <= wanted; ++down) {
      const int64_t block_m = std::min(m_, round_up(ceil_div(m_, down), 4));
      const int64_t block_n = std::min(n_, round_up(ceil_div(n_, wanted / down), 16));
      if (wanted % down == 0 && block_m + block_n <= block_m_ + block_n_)
        std::tie(block_m_, block_n_) = std::pair(block_m, block_n);
    }
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    const int64_t across = ceil_div(n_, block_n_), size = batch_ * m_ * n_;
    const int64_t blocks = ceil_div(m_, block_m_) * across;
    T* result = elements<T>(buffers, result_);
    T* pieces = cuts_ > 1 ? reinterpret_cast<T*>(scratch.pointer()) : result;
    const auto multiply = [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        check_for_interrupt();
        const int64_t batch = i / blocks % batch_, cut = i / blocks / batch_, deep = cut * depth_;
        const int64_t row = i % blocks / across * block_m_;
        const int64_t column = i % across * block_n_;
        const BlasTurn turn;
        gemm_(kRowMajor, a_.form, b_.form, static_cast<int>(std::min(block_m_, m_ - row)),
              static_cast<int>(std::min(block_n_, n_ - column)),
              static_cast<int>(std::min(depth_, k_ - deep)), 1,
              a_.element<T>(buffers, batch, row, deep), a_.leading,
              b_.element<T>(buffers, batch, deep, column), b_.leading, 0,
              pieces + cut * size + (batch * m_ + row) * n_ + column, static_cast<int>(n_));
      }
    };
    parallel_ranges(cuts_ * batch_ * blocks, block_m_ * block_n_ * depth_, 1, multiply);
    if (cuts_ == 1) return;
    const TileFunction add = vector_kernels().elementwise(ir::Op::Add, dtype_of<T>());
    parallel_ranges(size, 4 * cuts_, 256, [&](int64_t first, int64_t last) {
      for (int64_t cut = 1; cut < cuts_; ++cut)
        add(last - first, result + first, (cut == 1 ? pieces : result) + first,
            pieces + cut * size + first, nullptr);
    });
  }

 private:
  // Blocks of a small result would each read much of both operands, so a long depth is divided
  // instead (split-K). That is by the shape alone, so that any number of threads gives the same
  // sum.
  [[nodiscard]] int64_t depth_of_cut() const {
    const int64_t cuts =
        std::clamp<int64_t>(k_ / (2 * batch_ * std::max({m_, n_, int64_t{256}})), 1, 16);
    return ceil_div(k_, static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(cuts))));
  }

  CblasGemm<T>* gemm_;
  Matrix a_, b_;
  int result_;
  int64_t batch_, m_, n_, k_, depth_, cuts_, block_m_, block_n_;
};

std::string blas_refusal(const ir::Node& node) {
  if (!is_floating(node.dtype())) return "it multiplies only floats";
  const int64_t longest = std::max({node.shape()[1], node.shape()[2], node.inputs[0]->shape()[2]});
  return longest > INT32_MAX ? "an extent is past its 32-bit limit" : "";
}

}  // namespace

backend::Implementation blas_matmul() {
  return {.name = "OpenBLAS",
          .op = ir::Op::Matmul,
          .refusal = blas_refusal,
          .make_kernel = [](const backend::Task& task) -> KernelPointer {
            if (task.node->dtype() == DType::Float32)
              return std::make_unique<MatmulKernel<float>>(task);
            return std::make_unique<MatmulKernel<double>>(task);
          },
          .takes_strides = true};
}

}  // namespace tindra::cpu
