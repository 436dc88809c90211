// The one source of pair_kernels.h. The instructions are a template argument, so that tests can
// run all the rest on a model of them.
#pragma once

#include <cstring>

#include "backends/cpu/pair_kernels.h"
#include "core/float16.h"

namespace tindra::cpu {
namespace {
namespace pairs {

using std::int64_t;
using std::uint16_t;

constexpr int64_t kSide = PairBlock::kSide, kDepthPairs = PairBlock::kDepthPairs;
constexpr int64_t kPairs = PairBlock::kPairs, kSums = PairBlock::kSums;

inline void pack_by_line(Pair* to, const uint16_t* from, int64_t stride) {
  for (int64_t line = 0; line < kSide; ++line)
    std::memcpy(to + line * kDepthPairs, from + line * stride, kDepthPairs * sizeof(Pair));
}

inline void pack_by_pair(Pair* __restrict to, const uint16_t* __restrict from, int64_t stride) {
  for (int64_t pair = 0; pair < kDepthPairs; ++pair, to += kSide, from += 2 * stride) {
    for (int64_t line = 0; line < kSide; ++line)
      to[line] = from[line] | Pair{from[stride + line]} << 16;
  }
}

inline void narrow(int64_t rows, int64_t columns, uint16_t* __restrict to, int64_t to_row,
                   const float* __restrict sums) {
  for (int64_t i = 0; i < rows; ++i, to += to_row, sums += kSide) {
    for (int64_t j = 0; j < columns; ++j) to[j] = narrow_bfloat16(sums[j]);
  }
}

// The operand of ldtilecfg: eight tiles of 16 rows of 64 bytes.
struct alignas(64) TileConfig {
  std::uint8_t palette = 1, start_row = 0, reserved[14] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

// AMX. Tiles 0 to 3 hold the quarters of a block of sums, 4 and 5 the halves of a left block, and 6
// and 7 those of a right one.
template <class Tiles>
void multiply_tiles(const PairProduct& p) {
  constexpr int64_t kHalf = kSide / 2, kNarrow = kDepthPairs * sizeof(Pair), kWide = 2 * kNarrow;
  static constexpr TileConfig kConfig;
  Tiles::configure(kConfig);
  float* sums = p.sums;
  for (int64_t row = 0; row < p.rows; ++row) {
    const Pair* right = p.right;
    // The next row comes from another core's cache, so a little of it is fetched at each step.
    const Pair* next = p.left + (row + 1 < p.rows ? row + 1 : row) * p.left_row * kPairs;
    const int64_t lines_a_step = kSide / p.columns;
    for (int64_t column = 0; column < p.columns; ++column, sums += kSums) {
      float* lower = sums + kHalf * kSide;
      if (p.accumulate) {
        Tiles::template load<0>(sums, kWide);
        Tiles::template load<1>(sums + kHalf, kWide);
        Tiles::template load<2>(lower, kWide);
        Tiles::template load<3>(lower + kHalf, kWide);
      } else {
        Tiles::template zero<0>();
        Tiles::template zero<1>();
        Tiles::template zero<2>();
        Tiles::template zero<3>();
      }
      const Pair* left = p.left + row * p.left_row * kPairs;
      for (int64_t step = 0; step < p.depth; ++step, left += kPairs, right += kPairs) {
        Tiles::template load<4>(left, kNarrow);
        Tiles::template stream<6>(right, kWide);
        Tiles::template multiply<0, 4, 6>();
        Tiles::template stream<7>(right + kHalf, kWide);
        Tiles::template multiply<1, 4, 7>();
        Tiles::template load<5>(left + kHalf * kDepthPairs, kNarrow);
        Tiles::template multiply<2, 5, 6>();
        Tiles::template multiply<3, 5, 7>();
        for (int64_t i = 0; i < lines_a_step; ++i, next += kDepthPairs)
          __builtin_prefetch(next, 0, 2);
      }
      Tiles::template store<0>(sums, kWide);
      Tiles::template store<1>(sums + kHalf, kWide);
      Tiles::template store<2>(lower, kWide);
      Tiles::template store<3>(lower + kHalf, kWide);
    }
  }
  Tiles::release();  // Otherwise every switch of threads would save their 8 KiB.
}

// vdpbf16ps, on eight rows of two vectors of sums at a time.
template <class Vectors>
void multiply_vectors(const PairProduct& p) {
  constexpr int64_t kRows = 8, kLanes = kSide / 2;
  for (int64_t block = 0; block < p.rows * p.columns; ++block) {
    for (int64_t first = 0; first < kSide; first += kRows) {
      float* out = p.sums + block * kSums + first * kSide;
      typename Vectors::Sums sums[2 * kRows];
#pragma GCC unroll 16
      for (int64_t i = 0; i < 2 * kRows; ++i)
        sums[i] = p.accumulate ? Vectors::load(out + i * kLanes) : typename Vectors::Sums{};
      const Pair* left = p.left + block / p.columns * p.left_row * kPairs + first * kDepthPairs;
      const Pair* right = p.right + block % p.columns * p.depth * kPairs;
      for (int64_t step = 0; step < p.depth; ++step, left += kPairs) {
#pragma GCC unroll 1
        for (int64_t pair = 0; pair < kDepthPairs; ++pair, right += kSide) {
#pragma GCC unroll 16
          for (int64_t i = 0; i < 2 * kRows; ++i) {
            sums[i] = Vectors::add_products(sums[i], left[i / 2 * kDepthPairs + pair],
                                            right + i % 2 * kLanes);
          }
        }
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < 2 * kRows; ++i) Vectors::store(out + i * kLanes, sums[i]);
    }
  }
}

constexpr PairKernels kernels_around(void (*multiply)(const PairProduct&)) {
  return {multiply, pack_by_line, pack_by_pair, narrow};
}

}  // namespace pairs
}  // namespace
}  // namespace tindra::cpu
