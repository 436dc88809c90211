// The precompiled inner loops, in the best instruction set that this processor has.
#pragma once

#include <cstdint>
#include <string_view>

#include "ir/op.h"

namespace tindra::cpu {

// out[i] = f(a[i], b[i], c[i]). `out` may be one of the operands.
using TileFunction = void (*)(std::int64_t count, void* out, const void* a, const void* b,
                              const void* c);
// Combines each row of a (rows, width) matrix, in a fixed order. A row is never empty.
using FoldFunction = void (*)(std::int64_t rows, std::int64_t width, void* out, const void* in);

// Memory that will be needed next, in pieces. A product asks for one piece every few hundred
// cycles, so the wait for it passes during the arithmetic.
struct Upcoming {
  static constexpr std::int64_t kPieceBytes = 256;
  const char* const* next = nullptr;
  const char* const* end = nullptr;
};

// c = a b, or c += a b, for small products that stay in the cache. Strides count elements. The
// rows of b and c must have room for n rounded up to kGemmPadding, which are all computed.
struct Gemm {
  std::int64_t m, n, k;
  const void* a;
  std::int64_t a_row, a_column;
  const void* b;
  std::int64_t b_row;
  void* c;
  std::int64_t c_row;
  bool accumulate;
  Upcoming* upcoming = nullptr;
  // Whether the memory that follows b is needed next, and may not be in the cache.
  bool streams_b = false;
};
constexpr std::int64_t kGemmPadding = 16;

// c = a b, where a has few rows, each contiguous. Nothing is padded. Strides count elements.
struct Thin {
  static constexpr int kMostRows = 4;
  std::int64_t few, wide, depth;
  const void* a;
  std::int64_t a_row;
  const void* b;
  std::int64_t b_line;  // Between its columns if those are contiguous, else between its rows.
  bool along_depth;     // Whether its columns are.
  void* c;
  std::int64_t c_row;
};

// Elements [first, last) of some lines of a matrix that is stored in fewer bits than a float's.
struct Codes {
  // The last two are less a zero and times a scale. A Field is some bits of each byte.
  enum class Kind : std::uint8_t { Float16, BFloat16, Int8, Field, Nibbles };

  Kind kind = Kind::Int8;
  const char* data = nullptr;
  std::int64_t line_bytes = 0, lines = 0, first = 0, last = 0;
  std::int64_t ahead = 0;      // The bytes from each line to one that will be needed soon.
  std::int64_t line_step = 1;  // 2 where they are every other line of the matrix.
  bool along_depth = false;    // Whether they are its columns.
  bool is_signed = true;
  int bits = 8, shift = 0;
  // One for each column. Along a line they are contiguous, and across lines these steps apart.
  const float *scales = nullptr, *zeros = nullptr;
  std::int64_t scale_step = 0, zero_step = 0;
};

// Fourier transforms of one signal in each lane of a vector. A point is a vector of real parts and
// then one of imaginary parts, and each array has room for `length` points.
struct Signals {
  static constexpr int kLargestRadix = 61;  // No prime factor of the length may be greater.

  std::int64_t length;
  const void* roots;  // All the powers of the root of unity of that order, as pairs of parts.
  double scale = 1;
  // For an even length, whether the signal or the result is real, with two elements in a point.
  bool from_real = false, to_real = false;
  std::int64_t count =
      0;  // With either, the points of the other, beyond which it is zero or unused.
  void *data = nullptr, *spare = nullptr;
};

// A depthwise convolution at some places of a line, all of which have the same taps. Steps count
// elements.
struct Depthwise {
  static constexpr int kMostTaps = 128;
  struct Tap {
    const void* in;  // The pixel that the first place reads.
    void* weights;   // One for each channel.
  };

  std::int64_t places, channels, taps;
  const Tap* each;
  std::int64_t in_step;
  void* out;
  std::int64_t out_step;
  // Whether `out` is read, and its products with the pixels are added to the weights.
  bool gives_weights;
};

struct VectorKernels {
  const char* name;
  TileFunction (*elementwise)(ir::Op op, DType operands);
  TileFunction (*cast)(DType from, DType to);
  FoldFunction (*fold)(ir::Op combiner, DType dtype);
  void (*gemm)(DType dtype, const Gemm& product);
  void (*thin)(DType dtype, const Thin& product);
  void (*depthwise)(DType dtype, const Depthwise& line);
  // Adds the product of a row with the matrix to `totals`.
  void (*times_codes)(const Codes& codes, const float* row, float* totals);
  // Writes the lines as floats, with the matrix's `to_line` apart.
  void (*decode)(const Codes& codes, float* to, std::int64_t to_line);
  // Returns whichever of the two arrays has the result.
  void* (*fourier)(DType dtype, const Signals& signals);
  // Sizes and strides in bytes.
  void (*copy_rows)(std::int64_t rows, std::int64_t width, char* to, std::int64_t to_stride,
                    const char* from, std::int64_t from_stride);
  // Element (i, j) of `to` is element (j, i) of `from`, which has `rows` rows of floats or doubles.
  // Strides count elements.
  void (*transpose)(int size, std::int64_t rows, std::int64_t columns, void* to,
                    std::int64_t to_stride, const void* from, std::int64_t from_stride);
  // first, first + step, and so on.
  void (*count_from)(std::int64_t count, std::int64_t* out, std::int64_t first, std::int64_t step);
  // Writes `count` copies of an element of `size` bytes.
  void (*fill)(std::int64_t count, int size, void* to, const void* element);
  // As ir::check_index. Returns whether an index is out of range, and sets `index` to the first.
  bool (*check_index)(std::int64_t count, std::int64_t* out, const std::int64_t* in,
                      std::int64_t low, std::int64_t size, std::int64_t& index);
  int gemm_tile_bytes;  // The width of the widest tile of `gemm`.
  int vector_bytes;
};

// TINDRA_CPU_ISA: baseline, avx2, avx512, avx512bf16 or, by default, amx.
std::string_view isa_ceiling();
// The best under that ceiling.
const VectorKernels& vector_kernels();

extern const VectorKernels kBaselineKernels;
extern const VectorKernels kAvx2Kernels;
extern const VectorKernels kAvx512Kernels;

}  // namespace tindra::cpu
