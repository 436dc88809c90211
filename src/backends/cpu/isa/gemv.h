// The products of vector_kernels.h that read their large operand once, where it lies. See
// scalar_math.h for why they are local.
#pragma once

#include "backends/cpu/isa/gemm.h"

namespace tindra::cpu {
namespace {

// Lines of b that are read together: enough to hide a multiply-add's latency, and to share loads.
template <int Few>
inline constexpr int kGemvLines = Few <= 2 || kTileVectors == 4 ? 4 : 2;

// Each element of c is a dot product of two contiguous lines.
template <class T, int Few, int Lines = kGemvLines<Few>>
void gemv_dots(const Thin& p, std::int64_t first = 0) {
  using Vector = typename Lanes<T>::Vector;
  constexpr int kLanes = Lanes<T>::kCount;
  const T* a = static_cast<const T*>(p.a);
  const std::int64_t depth = p.depth, a_row = p.a_row, b_line = p.b_line;
  for (; first + Lines <= p.wide; first += Lines) {
    const T* b = static_cast<const T*>(p.b) + first * b_line;
    Vector sums[Few * Lines] = {};
    std::int64_t k = 0;
    for (; k + kLanes <= depth; k += kLanes) {
#pragma GCC unroll 16
      for (int i = 0; i < Few * Lines; ++i) {
        sums[i] += *reinterpret_cast<const Vector*>(a + i / Lines * a_row + k) *
                   *reinterpret_cast<const Vector*>(b + i % Lines * b_line + k);
      }
    }
    T totals[Few * Lines];
#pragma GCC unroll 16
    for (int i = 0; i < Few * Lines; ++i) {
      T lanes[kLanes];
      __builtin_memcpy(lanes, &sums[i], sizeof lanes);
      T total = 0;
#pragma omp simd reduction(+ : total)
      for (int j = 0; j < kLanes; ++j) total += lanes[j];
      totals[i] = total;
    }
    for (; k < depth; ++k) {
#pragma GCC unroll 16
      for (int i = 0; i < Few * Lines; ++i)
        totals[i] += a[i / Lines * a_row + k] * b[i % Lines * b_line + k];
    }
#pragma GCC unroll 16
    for (int i = 0; i < Few * Lines; ++i)
      static_cast<T*>(p.c)[i / Lines * p.c_row + first + i % Lines] = totals[i];
  }
  if constexpr (Lines > 1) gemv_dots<T, Few, 1>(p, first);
}

// Each row of c is a weighted sum of contiguous lines.
template <class T, int Few, int Lines = kGemvLines<Few>>
void gemv_sums(const Thin& p, std::int64_t k = 0) {
  using Vector = typename Lanes<T>::Vector;
  constexpr int kLanes = Lanes<T>::kCount;
  T* c = static_cast<T*>(p.c);
  const std::int64_t wide = p.wide, c_row = p.c_row, b_line = p.b_line;
  for (int i = 0; k == 0 && i < Few; ++i) __builtin_memset(c + i * c_row, 0, wide * sizeof(T));
  for (; k + Lines <= p.depth; k += Lines) {
    const T* b = static_cast<const T*>(p.b) + k * b_line;
    T weights[Few * Lines];
#pragma GCC unroll 16
    for (int i = 0; i < Few * Lines; ++i)
      weights[i] = static_cast<const T*>(p.a)[i / Lines * p.a_row + k + i % Lines];
    std::int64_t j = 0;
    for (; j + kLanes <= wide; j += kLanes) {
      Vector lines[Lines];
#pragma GCC unroll 4
      for (int l = 0; l < Lines; ++l)
        lines[l] = *reinterpret_cast<const Vector*>(b + l * b_line + j);
#pragma GCC unroll 4
      for (int i = 0; i < Few; ++i) {
        Vector sum = *reinterpret_cast<const Vector*>(c + i * c_row + j);
#pragma GCC unroll 4
        for (int l = 0; l < Lines; ++l) sum += weights[i * Lines + l] * lines[l];
        *reinterpret_cast<Vector*>(c + i * c_row + j) = sum;
      }
    }
#pragma GCC unroll 1
    for (; j < wide; ++j) {
      for (int i = 0; i < Few; ++i) {
        T sum = c[i * c_row + j];
        for (int l = 0; l < Lines; ++l) sum += weights[i * Lines + l] * b[l * b_line + j];
        c[i * c_row + j] = sum;
      }
    }
  }
  if constexpr (Lines > 1) {
    if (k < p.depth) gemv_sums<T, Few, 1>(p, k);
  }
}

template <class T, int Few = Thin::kMostRows>
void thin(const Thin& p) {
  if constexpr (Few > 1) {
    if (p.few < Few) return thin<T, Few - 1>(p);
  }
  p.along_depth ? gemv_dots<T, Few>(p) : gemv_sums<T, Few>(p);
}

inline void any_gemv(DType dtype, const Thin& product) {
  dtype == DType::Float32 ? thin<float>(product) : thin<double>(product);
}

}  // namespace
}  // namespace tindra::cpu
