// What the CPU's kernels of linear algebra share.
#pragma once

#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/linalg/triangular.h"
#include "core/interrupts.h"
#include "device/matrices.h"

namespace tindra::cpu {

// Deals independent pieces of work to threads, each of which has scratch of its own.
// `Work::run(buffers, piece, scratch)` does one.
template <class Work>
class PiecewiseKernel : public backend::Kernel {
 public:
  explicit PiecewiseKernel(const backend::Task& task) : work_(task) {
    constexpr double kLeastCost = 1 << 17;
    const auto most = static_cast<double>(std::min<int64_t>(work_.pieces, thread_count()));
    threads_ = static_cast<int64_t>(
        std::clamp(static_cast<double>(work_.pieces) * work_.cost / kLeastCost, 1.0, most));
    scratch_bytes = threads_ * round_up(work_.scratch_bytes, 256);
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    const auto run = [&](int64_t first, int64_t last, char* memory) {
      for (int64_t piece = first; piece < last; ++piece) {
        if (piece % 64 == 0 || work_.cost > 1e5) check_for_interrupt();
        work_.run(buffers, piece, memory);
      }
    };
    if (threads_ == 1) return run(0, work_.pieces, scratch.pointer());
    parallel_for(threads_, [&](int64_t i) {
      run(work_.pieces * i / threads_, work_.pieces * (i + 1) / threads_,
          scratch.pointer() + scratch_bytes / threads_ * i);
    });
  }

 private:
  Work work_;
  int64_t threads_ = 1;
};

// The base of a `Work`. By default a piece is one (m, n) matrix of the first operand.
template <class T>
struct Problems {
  explicit Problems(const backend::Task& task)
      : operand(backend::Matrices::operand(task, 0)),
        results(task.results),
        pieces(task.node->inputs[0]->shape()[0]),
        m(task.node->inputs[0]->shape()[1]),
        n(task.node->inputs[0]->shape()[2]),
        cost(static_cast<double>(m * n) * static_cast<double>(std::min(m, n) + 8)) {}

  template <class U = const T>
  static Strided<U> matrix(backend::Buffers buffers, const backend::Matrices& x, int64_t which,
                           int64_t first_column = 0) {
    return {elements<U>(buffers, x.buffer) + x.offset + which * x.matrix + first_column * x.column,
            x.row, x.column};
  }

  // The `size` elements that `piece` has of a result, or `otherwise` if nothing uses that.
  template <class U = T>
  U* result(backend::Buffers buffers, int which, int64_t piece, int64_t size,
            U* otherwise = nullptr) const {
    U* all = elements<U>(buffers, results[which]);
    return all ? all + piece * size : otherwise;
  }

  // Sets aside scratch, and returns its offset.
  template <class U = T>
  int64_t reserve(int64_t count) {
    return std::exchange(scratch_bytes, scratch_bytes + round_up(count * int64_t{sizeof(U)}, 64));
  }
  template <class U = T>
  static U* at(char* scratch, int64_t offset) {
    return reinterpret_cast<U*>(scratch + offset);
  }

  backend::Matrices operand;
  std::vector<int> results;
  int64_t pieces, m, n;
  double cost;  // Of a piece, in additions.
  int64_t scratch_bytes = 0;
};

template <class T>
void copy_matrix(int64_t rows, int64_t columns, const Strided<T>& to,
                 const Strided<const T>& from) {
  // Narrow strips keep a transposition in the cache.
  const int64_t strip = to.column == 1 && from.column == 1 ? columns : 8;
  for (int64_t first = 0; first < columns; first += strip) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = first; j < std::min(first + strip, columns); ++j)
        to.at[i * to.row + j * to.column] = from.at[i * from.row + j * from.column];
    }
  }
}

// Each `Work` needs a name of its own: GCC merges this function across files, local though it is.
template <template <class> class Work>
backend::Implementation piecewise(const std::string& name, ir::Op op,
                                  const std::function<std::string(const ir::Node&)>& refusal) {
  return {.name = name,
          .op = op,
          .refusal = refusal,
          .make_kernel = [](const backend::Task& task) -> KernelPointer {
            if (task.node->inputs[0]->dtype() == DType::Float32)
              return std::make_unique<PiecewiseKernel<Work<float>>>(task);
            return std::make_unique<PiecewiseKernel<Work<double>>>(task);
          },
          .takes_strides = true};
}

// Every primitive of linear algebra, by OpenBLAS and its LAPACK.
std::vector<backend::Implementation> lapack_implementations();

}  // namespace tindra::cpu
