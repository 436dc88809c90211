// Products of a few vectors with a matrix, whose time is that of reading the matrix once.
#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "device/gemv.h"

namespace tindra::cpu {
namespace {

using backend::Gemv;

// Pieces are cut by the shape alone, so the sums do not depend on the number of threads.
template <class T>
class GemvKernel : public backend::Kernel {
 public:
  explicit GemvKernel(const backend::Task& task) : p_(task), result_(task.results[0]) {
    // A piece's share of the small operand and of the result stays in the first-level cache.
    const int64_t longest = (16 << 10) / (p_.few * static_cast<int64_t>(sizeof(T)));
    wide_ = round_up(ceil_div(p_.wide, ceil_div(p_.wide, longest)), 16);
    depth_ = round_up(ceil_div(p_.depth, ceil_div(p_.depth, longest)), 16);
    // Long lines are read fastest whole, and a short piece of each would need a long sum of pieces.
    if (p_.along_depth && p_.wide >= 64 && p_.depth > longest) {
      wide_ = 8;
      depth_ = std::min<int64_t>(p_.depth, 1 << 14);
    }
    // A matrix that would be a piece or two is cut finer, in whole lines, for the threads to share.
    if (const int64_t lines = ceil_div(kPiece, p_.along_depth ? depth_ : wide_); p_.along_depth) {
      wide_ = std::min(wide_, round_up(lines, 8));
    } else {
      depth_ = std::min(depth_, round_up(std::max({lines, p_.depth / 16, int64_t{64}}), 16));
    }
    across_ = ceil_div(p_.wide, wide_);
    cuts_ = ceil_div(p_.depth, depth_);
    packs_ = p_.depth > 1 && p_.small.strides[2] != 1;
    is_direct_ = cuts_ == 1 && (!p_.is_turned || p_.few == 1);
    packed_ = packs_ ? p_.batch * p_.few * p_.depth : 0;
    scratch_bytes = (packed_ + (is_direct_ ? 0 : cuts_ * task.node->size())) * sizeof(T);
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    const T* small = elements<T>(buffers, p_.small.buffer) + p_.small.offset;
    const T* large = elements<T>(buffers, p_.large.buffer) + p_.large.offset;
    T* packed = reinterpret_cast<T*>(scratch.pointer());
    T* out = elements<T>(buffers, result_);
    T* pieces = is_direct_ ? out : packed + packed_;
    const Shape &from = p_.small.strides, &at = p_.large.strides;
    for (int64_t line = 0; packs_ && line < p_.batch * p_.few; ++line) {
      const T* source = small + line / p_.few * from[0] + line % p_.few * from[1];
      for (int64_t k = 0; k < p_.depth; ++k) packed[line * p_.depth + k] = source[k * from[2]];
    }
    const int64_t size = p_.few * p_.wide;
    const auto multiply = [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t column = i % across_ * wide_, cut = i / across_ % cuts_, k = cut * depth_;
        const int64_t matrix = i / (across_ * cuts_);
        thin_(dtype_of<T>(),
              {p_.few, std::min(wide_, p_.wide - column), std::min(depth_, p_.depth - k),
               (packs_ ? packed + matrix * p_.few * p_.depth : small + matrix * from[0]) + k,
               packs_ ? p_.depth : from[1], large + matrix * at[0] + k * at[1] + column * at[2],
               at[p_.along_depth ? 2 : 1], p_.along_depth,
               pieces + (matrix * cuts_ + cut) * size + column, p_.wide});
      }
    };
    parallel_ranges(p_.batch * cuts_ * across_,
                    std::min(wide_, p_.wide) * std::min(depth_, p_.depth), 1, multiply);
    if (is_direct_) return;
    for (int64_t line = 0; line < p_.batch * p_.few; ++line) {
      const int64_t matrix = line / p_.few, row = line % p_.few;
      T* totals = pieces + matrix * cuts_ * size + row * p_.wide;
      for (int64_t cut = 1; cut < cuts_; ++cut)
        add_(p_.wide, totals, totals, totals + cut * size, nullptr);
      T* to = out + matrix * size + row * (p_.is_turned ? 1 : p_.wide);
      for (int64_t j = 0; j < p_.wide; ++j) to[j * (p_.is_turned ? p_.few : 1)] = totals[j];
    }
  }

 private:
  static constexpr int64_t kPiece = 1 << 15;  // The least elements that are worth a thread.

  Gemv p_;
  int result_;
  decltype(VectorKernels::thin) thin_ = vector_kernels().thin;
  TileFunction add_ = vector_kernels().elementwise(ir::Op::Add, dtype_of<T>());
  int64_t wide_, depth_;  // Of a piece.
  int64_t across_, cuts_, packed_;
  bool packs_, is_direct_;
};

}  // namespace

backend::Implementation gemv() {
  return {.name = "thin matmul",
          .op = ir::Op::Matmul,
          .refusal =
              [](const ir::Node& node) {
                return backend::is_gemv(node, Thin::kMostRows) ? "" : backend::kNotItsKind;
              },
          .make_kernel = [](const backend::Task& task) -> KernelPointer {
            if (task.node->dtype() == DType::Float32)
              return std::make_unique<GemvKernel<float>>(task);
            return std::make_unique<GemvKernel<double>>(task);
          },
          .takes_strides = true};
}

}  // namespace tindra::cpu
