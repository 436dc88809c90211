// Models of AMX-BF16 and of vdpbf16ps, from the pseudocode in Intel's manual.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/isa/pairs.h"

namespace tindra::cpu {
namespace {

inline float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? 0 * x : x; }

// sum + a[half] * b[half]
inline float add_product(float sum, Pair a, Pair b, int half) {
  const auto element = [&](Pair pair) {
    return flushed(std::bit_cast<float>(half == 0 ? pair << 16 : pair & 0xFFFF0000));
  };
  return flushed(std::fma(element(a), element(b), flushed(sum)));
}

struct ModelTiles {
  struct Tile {
    int rows, row_bytes;  // Zero until it is configured.
    std::array<std::array<Pair, 16>, 16> words;
  };
  static inline thread_local std::array<Tile, 8> tiles;

  static Tile& configured(int number) {
    if (tiles.at(number).rows == 0) ADD_FAILURE() << "tile " << number << " is not configured";
    return tiles.at(number);
  }

  // Byte 0 is the palette, 16 to 47 are the tiles' widths, and 48 to 63 their rows. The rest, and
  // the entries of tiles that do not exist, must be zero.
  static void configure(const pairs::TileConfig& config) {
    auto bytes = std::bit_cast<std::array<std::uint8_t, 64>>(config);
    EXPECT_EQ(std::exchange(bytes[0], 0), 1);
    for (int i = 0; i < 8; ++i)
      tiles[i] = {std::exchange(bytes[48 + i], 0), std::exchange(bytes[16 + 2 * i], 0), {}};
    EXPECT_EQ(bytes, decltype(bytes){});
  }
  static void release() { tiles = {}; }
  template <int kTile>
  static void zero() {
    configured(kTile).words = {};
  }
  template <int kTile>
  static void load(const void* from, std::int64_t stride) {
    Tile& tile = configured(kTile);
    for (int i = 0; i < tile.rows; ++i)
      std::memcpy(&tile.words.at(i), static_cast<const char*>(from) + i * stride, tile.row_bytes);
  }
  template <int kTile>
  static void stream(const void* from, std::int64_t stride) {
    load<kTile>(from, stride);
  }
  template <int kTile>
  static void store(void* to, std::int64_t stride) {
    const Tile& tile = configured(kTile);
    for (int i = 0; i < tile.rows; ++i)
      std::memcpy(static_cast<char*>(to) + i * stride, &tile.words.at(i), tile.row_bytes);
  }
  template <int kSums, int kLeft, int kRight>
  static void multiply() {
    Tile &c = configured(kSums), &a = configured(kLeft), &b = configured(kRight);
    for (int m = 0; m < c.rows; ++m) {
      for (int n = 0; n < c.row_bytes / 4; ++n) {
        float even = 0, odd = 0;
        for (int k = 0; k < a.row_bytes / 4; ++k) {
          even = add_product(even, a.words[m][k], b.words[k][n], 0);
          odd = add_product(odd, a.words[m][k], b.words[k][n], 1);
        }
        c.words[m][n] = std::bit_cast<Pair>(std::bit_cast<float>(c.words[m][n]) + (even + odd));
      }
    }
  }
};

struct ModelVectors {
  using Sums = std::array<float, 16>;

  static Sums load(const float* from) {
    Sums sums;
    std::memcpy(sums.data(), from, sizeof(sums));
    return sums;
  }
  static void store(float* to, const Sums& sums) { std::memcpy(to, sums.data(), sizeof(sums)); }
  static Sums add_products(Sums sums, Pair left, const Pair* right) {
    for (int i = 0; i < 16; ++i)
      sums[i] = add_product(add_product(sums[i], left, right[i], 1), left, right[i], 0);
    return sums;
  }
};

}  // namespace
}  // namespace tindra::cpu
