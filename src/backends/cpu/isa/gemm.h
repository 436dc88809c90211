// The register-tiled matrix product of vector_kernels.h. See scalar_math.h for why it is local.
#pragma once

#include "backends/cpu/vector_kernels.h"

namespace tindra::cpu {
namespace {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

// A tile's sums and one row of b fill the registers: 32 with AVX-512 and on Arm, else 16.
#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kTileVectors = 4;
#else
inline constexpr int kTileVectors = 2;
#endif
inline constexpr int kTileRows = 6;

template <class T>
struct Lanes {
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attributes.
  typedef T Vector __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));
  static constexpr int kCount = kVectorBytes / sizeof(T);
};

template <class T, int Rows, int Vectors>
void gemm_tile(const Gemm& g, std::int64_t k, const T* a, const T* b, T* c, bool accumulate,
               std::int64_t ahead) {
  using Vector = typename Lanes<T>::Vector;
  const std::int64_t a_row = g.a_row, a_column = g.a_column, b_row = g.b_row, c_row = g.c_row;
  Vector sums[Rows][Vectors];
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Vector{};
  Upcoming upcoming = g.upcoming ? *g.upcoming : Upcoming{};
  do {
    if (upcoming.next != upcoming.end) {
      for (int i = 0; i < Upcoming::kPieceBytes; i += 64)
        __builtin_prefetch(*upcoming.next + i, 0, 2);
      ++upcoming.next;
    }
    const std::int64_t stop = k > 8 ? k - 8 : 0;
    do {
      Vector row[Vectors];
      __builtin_prefetch(b + ahead, 0, 2);
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) row[j] = reinterpret_cast<const Vector*>(b)[j];
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        const T scale = a[i * a_row];
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) sums[i][j] += scale * row[j];
      }
      a += a_column;
      b += b_row;
    } while (--k > stop);
  } while (k > 0);
  if (g.upcoming) g.upcoming->next = upcoming.next;
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i) {
    Vector& out = reinterpret_cast<Vector*>(c + i / Vectors * c_row)[i % Vectors];
    out = accumulate ? out + sums[i / Vectors][i % Vectors] : sums[i / Vectors][i % Vectors];
  }
}

template <class T, int Rows = kTileRows, int Vectors = kTileVectors>
auto gemm_tile_of(std::int64_t rows, std::int64_t vectors) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return gemm_tile_of<T, Rows - 1, Vectors>(rows, vectors);
  }
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return gemm_tile_of<T, Rows, Vectors - 1>(rows, vectors);
  }
  return &gemm_tile<T, Rows, Vectors>;
}

// The size of the next of the fewest even pieces of `left` that are at most `most`.
inline std::int64_t next_piece(std::int64_t left, std::int64_t most) {
  const std::int64_t pieces = (left + most - 1) / most;
  return (left + pieces - 1) / pieces;
}

template <class T>
void gemm(const Gemm& g) {
  constexpr int kLanes = Lanes<T>::kCount;
  // A panel of b stays in the first-level cache while every row of a goes past it.
  constexpr int kDepth = 26 * 1024 / (kTileVectors * kVectorBytes);
  constexpr int kLines = (kTileVectors * kVectorBytes + 63) / 64;
  const std::int64_t all_vectors = (g.n + kLanes - 1) / kLanes;
  for (std::int64_t p = 0, depth = 0; p < g.k; p += depth) {
    depth = g.m <= 2 * kTileRows ? g.k : next_piece(g.k - p, kDepth);
    for (std::int64_t j = 0, vectors = 0; j < all_vectors; j += vectors) {
      vectors = next_piece(all_vectors - j, kTileVectors);
      for (std::int64_t i = 0, rows = 0; i < g.m; i += rows) {
        rows = g.m - i >= 2 * kTileRows ? kTileRows : next_piece(g.m - i, kTileRows);
        // Each tile asks for one line of every row of the next piece of b.
        const std::int64_t ahead =
            g.streams_b ? depth * g.b_row + i / kTileRows % kLines * (64 / sizeof(T)) : 0;
        gemm_tile_of<T>(rows, vectors)(
            g, depth, static_cast<const T*>(g.a) + i * g.a_row + p * g.a_column,
            static_cast<const T*>(g.b) + p * g.b_row + j * kLanes,
            static_cast<T*>(g.c) + i * g.c_row + j * kLanes, g.accumulate || p > 0, ahead);
      }
    }
  }
}

}  // namespace
}  // namespace tindra::cpu
