// The inner loops of small Cholesky factors and triangular solves, for each instruction set.
#pragma once

#include <cstdint>

namespace tindra::cpu {

// Element (i, j) is at[i * row + j * column].
template <class T>
struct Strided {
  T* at;
  std::int64_t row, column;
};

// The rows of a kernel's `work` are padded to a multiple of this many elements.
constexpr std::int64_t kTriangularPadding = 16;

template <class T>
struct TriangularLoops {
  // As ir::cholesky, into the row-major `l`. `work` has n rows of n.
  void (*cholesky)(std::int64_t n, const Strided<const T>& a, T* l, T* work);
  // Solves with the lower triangle of `a`, for the k columns of `b`. The rows of `x` are
  // contiguous, and `work` has n rows of k.
  void (*solve)(std::int64_t n, std::int64_t k, const Strided<const T>& a, bool unit,
                const Strided<const T>& b, const Strided<T>& x, T* work);
};

struct TriangularKernels {
  TriangularLoops<float> float32;
  TriangularLoops<double> float64;
};

extern const TriangularKernels kBaselineTriangular;
extern const TriangularKernels kAvx2Triangular;
extern const TriangularKernels kAvx512Triangular;

}  // namespace tindra::cpu
