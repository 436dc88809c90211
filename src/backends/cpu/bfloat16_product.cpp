#include "backends/cpu/bfloat16_product.h"

#include <algorithm>
#include <array>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "core/float16.h"
#include "core/interrupts.h"

namespace tindra::cpu {
namespace {

constexpr int64_t kBlockSide = PairBlock::kSide;
// In blocks. A row of the left factor stays in the first-level cache, and a part's sums and columns
// take 768 KiB of the second.
constexpr int64_t kPartDepth = 16, kMostPartRows = 16, kMostPartColumns = 8;

}  // namespace

Bfloat16Product::Bfloat16Product(const PairKernels& kernels, Sizes sizes, const Shape& left_strides,
                                 const Shape& right_strides)
    : kernels_(kernels),
      sizes_(sizes),
      blocks_{sizes.batch, ceil_div(sizes.rows, kBlockSide), ceil_div(sizes.depth, kBlockSide),
              ceil_div(sizes.columns, kBlockSide)},
      left_{sizes.rows, left_strides[0], left_strides[1], left_strides[2], true},
      right_{sizes.columns, right_strides[0], right_strides[2], right_strides[1], false},
      part_rows_(1),
      part_columns_(1) {
  // The parts with which the last thread ends soonest. Fetching a row costs about as much as two
  // products of blocks, and packing a column as four.
  int64_t least = INT64_MAX;
  for (int64_t rows = 1; rows <= std::min(kMostPartRows, blocks_.rows); ++rows) {
    for (int64_t columns = 1; columns <= std::min(kMostPartColumns, blocks_.columns); ++columns) {
      const int64_t parts =
          sizes.batch * ceil_div(blocks_.rows, rows) * ceil_div(blocks_.columns, columns);
      const int64_t time =
          ceil_div(parts, thread_count()) * (rows * columns + 2 * rows + 4 * columns);
      if (time < least)
        std::tie(least, part_rows_, part_columns_) = std::tuple(time, rows, columns);
    }
  }
}

int64_t Bfloat16Product::scratch_bytes() const {
  return blocks_.batch * blocks_.rows * blocks_.depth * PairBlock::kPairs * int64_t{sizeof(Pair)};
}

void Bfloat16Product::pack_block(const Factor& factor, const std::uint16_t* matrix, int64_t line,
                                 int64_t k, Pair* to) const {
  const std::uint16_t* from = matrix + line * factor.line_stride + k * factor.depth_stride;
  const int64_t lines = std::min(kBlockSide, factor.lines - line);
  const int64_t depth = std::min(kBlockSide, sizes_.depth - k);
  const bool by_line = factor.depth_stride == 1;
  const int64_t runs = by_line ? lines : depth, length = by_line ? depth : lines;
  const int64_t step = by_line ? 1 : factor.line_stride;
  int64_t stride = by_line ? factor.line_stride : factor.depth_stride;

  alignas(64) std::array<std::uint16_t, kBlockSide * kBlockSide> padded;
  if (runs < kBlockSide || length < kBlockSide || step != 1) {
    padded.fill(0);
    for (int64_t run = 0; run < runs; ++run) {
      std::uint16_t* row = &padded[run * kBlockSide];
      if (step == 1) std::copy_n(from + run * stride, length, row);
      for (int64_t i = 0; step != 1 && i < length; ++i) row[i] = from[run * stride + i * step];
    }
    from = padded.data();
    stride = kBlockSide;
  }
  const auto pack_runs = by_line ? kernels_.pack_by_line : kernels_.pack_by_pair;
  if (by_line == factor.is_left) return pack_runs(to, from, stride);
  alignas(64) std::array<Pair, PairBlock::kPairs> turned;
  pack_runs(turned.data(), from, stride);
  const int64_t height = by_line ? kBlockSide : PairBlock::kDepthPairs;
  const int64_t width = PairBlock::kPairs / height;
  vector_kernels().transpose(sizeof(Pair), height, width, to, height, turned.data(), width);
}

// Writes the blocks as [line][depth], and reads them in the order of memory.
void Bfloat16Product::pack(const Factor& factor, const std::uint16_t* matrix, Range lines,
                           Range depth, Pair* to) const {
  const bool by_line = factor.depth_stride == 1;
  for (int64_t i = 0; i < lines.count * depth.count; ++i) {
    const int64_t line = by_line ? i / depth.count : i % lines.count;
    const int64_t k = by_line ? i % depth.count : i / lines.count;
    pack_block(factor, matrix, (lines.first + line) * kBlockSide, (depth.first + k) * kBlockSide,
               to + (line * depth.count + k) * PairBlock::kPairs);
  }
}

void Bfloat16Product::multiply(const Pair* left, const std::uint16_t* right, Range rows,
                               Range columns, std::uint16_t* out) const {
  thread_local AlignedMemory memory;
  const int64_t pairs = columns.count * kPartDepth * PairBlock::kPairs;
  auto* packed = reinterpret_cast<Pair*>(
      memory.reserve(4 * (pairs + rows.count * columns.count * PairBlock::kSums)));
  auto* sums = reinterpret_cast<float*>(packed + pairs);
  for (int64_t k = 0; k < blocks_.depth; k += kPartDepth) {
    const int64_t depth = std::min(kPartDepth, blocks_.depth - k);
    pack(right_, right, columns, {k, depth}, packed);
    kernels_.multiply({rows.count, columns.count, depth,
                       left + (rows.first * blocks_.depth + k) * PairBlock::kPairs, blocks_.depth,
                       packed, sums, k > 0});
  }
  for (int64_t i = 0; i < rows.count * columns.count; ++i) {
    const int64_t row = (rows.first + i / columns.count) * kBlockSide;
    const int64_t column = (columns.first + i % columns.count) * kBlockSide;
    kernels_.narrow(
        std::min(kBlockSide, sizes_.rows - row), std::min(kBlockSide, sizes_.columns - column),
        out + row * sizes_.columns + column, sizes_.columns, sums + i * PairBlock::kSums);
  }
}

void Bfloat16Product::run(const std::uint16_t* left, const std::uint16_t* right, std::uint16_t* out,
                          void* scratch) const {
  auto* packed = static_cast<Pair*>(scratch);
  const int64_t row_pairs = blocks_.depth * PairBlock::kPairs;
  parallel_ranges(sizes_.batch * blocks_.rows, row_pairs, 1, [&](int64_t first, int64_t last) {
    while (first < last) {
      const int64_t row = first % blocks_.rows, rows = std::min(last - first, blocks_.rows - row);
      pack(left_, left + first / blocks_.rows * left_.matrix_stride, {row, rows},
           {0, blocks_.depth}, packed + first * row_pairs);
      first += rows;
    }
  });
  const int64_t across = ceil_div(blocks_.columns, part_columns_);
  const int64_t parts = ceil_div(blocks_.rows, part_rows_) * across;
  const auto multiply_parts = [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      check_for_interrupt();
      const int64_t matrix = i / parts;
      const int64_t row = i % parts / across * part_rows_, column = i % across * part_columns_;
      multiply(packed + matrix * blocks_.rows * row_pairs, right + matrix * right_.matrix_stride,
               {row, std::min(part_rows_, blocks_.rows - row)},
               {column, std::min(part_columns_, blocks_.columns - column)},
               out + matrix * sizes_.rows * sizes_.columns);
    }
  };
  parallel_ranges(sizes_.batch * parts, part_rows_ * part_columns_ * row_pairs, 1, multiply_parts);
}

bool passes_self_check(const PairKernels& kernels) {
  // It is deep enough for sums to be stored and loaded again. Those of small integers are exact.
  constexpr int64_t kRows = kBlockSide, kDepth = kPartDepth * kBlockSide + 3;
  std::vector<std::uint16_t> factors(2 * kRows * kDepth), out(kRows * kRows);
  for (std::size_t i = 0; i < factors.size(); ++i)
    factors[i] = narrow_bfloat16(static_cast<float>(i * i % 1009 % 5) - 2);
  const std::uint16_t *left = factors.data(), *right = left + kRows * kDepth;
  const Bfloat16Product product(kernels, {1, kRows, kDepth, kRows}, {0, kDepth, 1}, {0, kRows, 1});
  product.run(left, right, out.data(), AlignedMemory().reserve(product.scratch_bytes()));
  for (int64_t i = 0; i < kRows * kRows; ++i) {
    float sum = 0;
    for (int64_t k = 0; k < kDepth; ++k) {
      sum += widen_bfloat16(left[i / kRows * kDepth + k]) *
             widen_bfloat16(right[k * kRows + i % kRows]);
    }
    if (out[i] != narrow_bfloat16(sum)) return false;
  }
  return true;
}

}  // namespace tindra::cpu
