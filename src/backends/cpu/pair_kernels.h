// The inner loops for processors that multiply bfloat16 themselves. Their instructions take pairs
// of neighbours along the depth, and add both products to a float32. They treat subnormals as zero.
#pragma once

#include <cstdint>
#include <string>

namespace tindra::cpu {

using Pair = std::uint32_t;  // The lower half comes first along the depth.

// A block of a factor is 32 lines (rows of the left one, or columns of the right) by 32 of depth.
// The left's is stored as [line][pair], the right's as [pair][line], and one of sums row by row.
struct PairBlock {
  static constexpr std::int64_t kSide = 32, kDepthPairs = kSide / 2;
  static constexpr std::int64_t kPairs = kSide * kDepthPairs, kSums = kSide * kSide;
};

// sums = left right, or sums += left right. All extents count blocks.
struct PairProduct {
  std::int64_t rows, columns, depth;
  const Pair* left;  // [row][depth], with rows `left_row` blocks apart.
  std::int64_t left_row;
  const Pair* right;  // [column][depth]
  float* sums;        // [row][column]
  bool accumulate;
};

struct PairKernels {
  void (*multiply)(const PairProduct& product);
  // Each packs a whole block from runs of 32 elements, which are `stride` apart. The runs lie along
  // the depth for the first, which gives [line][pair], and across it for the second.
  void (*pack_by_line)(Pair* to, const std::uint16_t* from, std::int64_t stride);
  void (*pack_by_pair)(Pair* to, const std::uint16_t* from, std::int64_t stride);
  // Rounds the first rows and columns of a block of sums.
  void (*narrow)(std::int64_t rows, std::int64_t columns, std::uint16_t* to, std::int64_t to_row,
                 const float* sums);
};

enum class PairInstructions : std::uint8_t { Amx, Avx512 };

// Null if the processor lacks them, gains nothing by them, or TINDRA_CPU_ISA rules them out.
const PairKernels* pair_kernels(PairInstructions instructions);
// Asks Linux to let this process use AMX's registers. Returns why it does not, or "".
std::string request_amx();

extern const PairKernels kAmxKernels;
extern const PairKernels kAvx512PairKernels;

}  // namespace tindra::cpu
