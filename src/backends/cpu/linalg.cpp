// Small factorisations and solves, for which a library's call would cost more than the arithmetic.
#include <cmath>
#include <numeric>

#include "backends/cpu/linalg/problems.h"
#include "backends/cpu/vector_kernels.h"
#include "core/vectors.h"

namespace tindra::cpu {
namespace {

using backend::Buffers;

const TriangularKernels& triangular_kernels() {
#ifdef __x86_64__
  if (&vector_kernels() == &kAvx512Kernels) return kAvx512Triangular;
  if (&vector_kernels() == &kAvx2Kernels) return kAvx2Triangular;
#endif
  return kBaselineTriangular;
}

template <class T>
TriangularLoops<T> triangular_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return triangular_kernels().float32;
  } else {
    return triangular_kernels().float64;
  }
}

template <class T>
struct SmallCholesky : Problems<T> {
  using Problems<T>::Problems, Problems<T>::n;

  void run(Buffers buffers, int64_t piece, char* scratch) const {
    loops.cholesky(n, this->matrix(buffers, this->operand, piece),
                   this->result(buffers, 0, piece, n * n), this->at(scratch, work));
  }

  TriangularLoops<T> loops = triangular_loops<T>();
  int64_t work = this->reserve(n * round_up(n, kTriangularPadding));
};

// A piece is a strip of columns, which stays in the cache.
template <class T>
struct SmallSolve : Problems<T> {
  using Problems<T>::n;
  static constexpr int64_t kStrip = 256 / sizeof(T);

  explicit SmallSolve(const backend::Task& task)
      : Problems<T>(task),
        system(task),
        unit(task.node->as<ir::Triangle>().unit),
        k(task.node->shape()[2]),
        strips(ceil_div(k, kStrip)) {
    this->pieces *= strips;
    this->cost = static_cast<double>(n * n * std::min(k + 4, kStrip));
  }

  void run(Buffers buffers, int64_t piece, char* scratch) const {
    const int64_t which = strips == 1 ? piece : piece / strips;
    const int64_t first = (piece - which * strips) * kStrip;
    loops.solve(n, std::min(kStrip, k - first), this->matrix(buffers, system.a, which), unit,
                this->matrix(buffers, system.b, which, first),
                this->template matrix<T>(buffers, system.x, which, first), this->at(scratch, work));
  }

  backend::ForwardSystem system;
  bool unit;
  int64_t k, strips;
  TriangularLoops<T> loops = triangular_loops<T>();
  int64_t work = this->reserve(n * kStrip);
};

template <class T>
struct SmallLu : Problems<T> {
  using Problems<T>::Problems, Problems<T>::m, Problems<T>::n;

  void run(Buffers buffers, int64_t piece, char* scratch) const {
    T* a = this->result(buffers, 0, piece, m * n, this->at(scratch, spare_matrix));
    auto* order =
        this->result(buffers, 1, piece, m, this->template at<int64_t>(scratch, spare_order));
    copy_matrix<T>(m, n, {a, n, 1}, this->matrix(buffers, this->operand, piece));
    std::iota(order, order + m, 0);
    T sign = 1;
    for (int64_t k = 0; k < n; ++k) {
      T* const pivots = a + k * n;
      int64_t best = k;
      for (int64_t i = k + 1; i < m; ++i) {
        if (std::abs(a[i * n + k]) > std::abs(a[best * n + k])) best = i;
      }
      if (best != k) {
        std::swap_ranges(pivots, pivots + n, a + best * n);
        std::swap(order[k], order[best]);
        sign = -sign;
      }
      const T pivot = pivots[k] == 0 ? 1 : pivots[k];
      for (T* row = pivots + n; row < a + m * n; row += n) {
        const T multiplier = row[k] /= pivot;
        for (int64_t j = k + 1; j < n; ++j) row[j] -= multiplier * pivots[j];
      }
    }
    if (T* out = this->result(buffers, 2, piece, 1)) *out = sign;
  }

  int64_t spare_matrix = this->reserve(m * n);
  int64_t spare_order = this->template reserve<int64_t>(m);
};

auto at_most(int64_t rows) {
  return [rows](const ir::Node& node) {
    return node.inputs[0]->shape()[1] <= rows ? "" : "the matrix is large";
  };
}

}  // namespace

std::vector<backend::Implementation> linalg_implementations() {
  const std::string name = "elimination in the cache";
  return joined(std::vector{piecewise<SmallCholesky>(name, ir::Op::Cholesky, at_most(128)),
                            piecewise<SmallSolve>(name, ir::Op::TriangularSolve, at_most(128)),
                            piecewise<SmallLu>(name, ir::Op::Lu, at_most(24))},
                lapack_implementations());
}

}  // namespace tindra::cpu
