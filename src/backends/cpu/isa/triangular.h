// The one source of linalg/triangular.h. See scalar_math.h for why it is local.
//
// A solve finds the rows of its result one after another, as vectors. The rows of a Cholesky
// factor's transpose come the same way, from a system whose matrix is the factor itself.
#pragma once

#include "backends/cpu/isa/gemm.h"
#include "backends/cpu/linalg/triangular.h"

namespace tindra::cpu::triangular {
namespace {

// The rows that pass over the finished ones together.
inline constexpr int kBand = 4;

// A lone column has vectors of one element.
template <class T>
struct OneLane {
  using Vector = T;
  static constexpr int kCount = 1;
};

// Stores may alias anything, so this is passed by value, which keeps it in registers.
template <class T, class L>
struct System {
  using Vector = typename L::Vector;

  [[nodiscard]] Vector* row(std::int64_t i) const {
    return reinterpret_cast<Vector*>(work + i * vectors * L::kCount);
  }
  [[nodiscard]] T at(std::int64_t i, std::int64_t j) const {
    return a.at[i * a.row + j * a.column];
  }

  Strided<const T> a;
  T* work;
  std::int64_t vectors;  // In a row.
};

// Finishes `Rows` rows from `top` on, in the vectors from `j` on: takes the rows above out of each,
// and then multiplies it by its scale. `Finds` says that the matrix is the transpose of the rows,
// so that the first vector holds the band's own coefficients, and its pivots give the scales.
template <int Rows, int Vectors, bool Finds, class T, class L>
[[gnu::always_inline]] inline void finish(const System<T, L> s, std::int64_t top, std::int64_t j,
                                          T* scales) {
  typename L::Vector rest[Rows * Vectors];
#pragma GCC unroll 16
  for (int e = 0; e < Rows * Vectors; ++e) rest[e] = s.row(top + e / Vectors)[j + e % Vectors];
  for (std::int64_t p = 0; p < top; ++p) {
#pragma GCC unroll 16
    for (int e = 0; e < Rows * Vectors; ++e)
      rest[e] -= s.at(top + e / Vectors, p) * s.row(p)[j + e % Vectors];
  }
#pragma GCC unroll 4
  for (int r = 0; r < Rows; ++r) {
    if constexpr (Finds) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) s.row(top + r)[j + v] = rest[r * Vectors + v];
      scales[r] = 1 / static_cast<T>(__builtin_sqrt(s.at(top + r, top + r)));
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) s.row(top + r)[j + v] = rest[r * Vectors + v] *= scales[r];
#pragma GCC unroll 16
    for (int e = (r + 1) * Vectors; e < Rows * Vectors; ++e)
      rest[e] -= s.at(top + e / Vectors, top + r) * rest[r * Vectors + e % Vectors];
  }
}

template <int Rows, int Vectors = kTileVectors, class T, class L>
[[gnu::always_inline]] inline void finish_rest(const System<T, L> s, std::int64_t top,
                                               std::int64_t j, T* scales) {
  for (; j + Vectors <= s.vectors; j += Vectors) finish<Rows, Vectors, false>(s, top, j, scales);
  if constexpr (Vectors > 1) finish_rest<Rows, Vectors / 2>(s, top, j, scales);
}

template <int Rows = kBand, class T>
void factor_from(const System<T, Lanes<T>> s, std::int64_t top, std::int64_t n) {
  constexpr int kLanes = Lanes<T>::kCount, kAcross = (Rows + kLanes - 1) / kLanes;
  for (; top + Rows <= n; top += Rows) {
    T scales[Rows];
    finish<Rows, kAcross, true>(s, top, top / kLanes, scales);
    finish_rest<Rows>(s, top, top / kLanes + kAcross, scales);
  }
  if constexpr (Rows > 1) factor_from<Rows / 2>(s, top, n);
}

template <int Rows = kBand, class T, class L>
void solve_from(const System<T, L> s, bool unit, std::int64_t top, std::int64_t n) {
  for (; top + Rows <= n; top += Rows) {
    T scales[Rows];
    for (int r = 0; r < Rows; ++r) scales[r] = unit ? 1 : 1 / s.at(top + r, top + r);
    finish_rest<Rows, L::kCount == 1 ? 1 : kTileVectors>(s, top, 0, scales);
  }
  if constexpr (Rows > 1) solve_from<Rows / 2>(s, unit, top, n);
}

template <class T>
void cholesky(std::int64_t n, const Strided<const T>& operand, T* l, T* work) {
  const Strided<const T> a = operand;
  const std::int64_t vectors = (n + Lanes<T>::kCount - 1) / Lanes<T>::kCount;
  const std::int64_t pitch = vectors * Lanes<T>::kCount;
  const System<T, Lanes<T>> system{{work, 1, pitch}, work, vectors};
  __builtin_memset(work, 0, n * pitch * sizeof(T));
  for (std::int64_t i = 0; i < n; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) work[j * pitch + i] = a.at[i * a.row + j * a.column];
  }
  factor_from(system, 0, n);
  // A pivot that is not positive and finite has left NaN on the diagonal.
  T factor = 1;
  for (std::int64_t i = 0; i < n; ++i) factor = system.at(i, i) > 0 ? factor : system.at(i, i);
  __builtin_memset(l, 0, n * n * sizeof(T));
  for (std::int64_t i = 0; i < n; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) l[i * n + j] = system.at(i, j) * factor;
  }
}

// The rows of `to` are contiguous.
template <class T>
void copy(std::int64_t rows, std::int64_t columns, const Strided<T> to,
          const Strided<const T> from) {
  using Vector = typename Lanes<T>::Vector;
  const std::int64_t vectors = from.column == 1 ? columns / Lanes<T>::kCount : 0;
  for (std::int64_t j = 0; j < vectors; ++j) {
    for (std::int64_t i = 0; i < rows; ++i)
      reinterpret_cast<Vector*>(to.at + i * to.row)[j] =
          reinterpret_cast<const Vector*>(from.at + i * from.row)[j];
  }
  for (std::int64_t j = vectors * Lanes<T>::kCount; j < columns; ++j) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < rows; ++i)
      to.at[i * to.row + j] = from.at[i * from.row + j * from.column];
  }
}

template <class T, class L>
void solve_in(std::int64_t n, std::int64_t k, const Strided<const T>& a, bool unit,
              const Strided<const T>& b, const Strided<T>& x, T* work) {
  const System<T, L> system{a, work, (k + L::kCount - 1) / L::kCount};
  const std::int64_t pitch = system.vectors * L::kCount;
  for (std::int64_t i = 0; i < n && k < pitch; ++i)
    system.row(i)[system.vectors - 1] = typename L::Vector{};
  copy<T>(n, k, {work, pitch, 1}, b);
  solve_from(system, unit, 0, n);
  copy<T>(n, k, x, {work, pitch, 1});
}

template <class T>
void solve(std::int64_t n, std::int64_t k, const Strided<const T>& a, bool unit,
           const Strided<const T>& b, const Strided<T>& x, T* work) {
  if (k == 1) return solve_in<T, OneLane<T>>(n, 1, a, unit, b, x, work);
  solve_in<T, Lanes<T>>(n, k, a, unit, b, x, work);
}

inline constexpr TriangularKernels kKernels{{cholesky<float>, solve<float>},
                                            {cholesky<double>, solve<double>}};

}  // namespace
}  // namespace tindra::cpu::triangular
