// Models of what passes between a wavefront's lanes: shuffles, MFMA and WMMA. Each lane leaves its
// operands in memory, lets the others do the same, and then reads what it needs. The layouts are
// those of AMD's matrix instruction calculator, and for gfx12 of its guide to RDNA 4.
#define _Float16 short

namespace pretend {

static float from_bfloat16(unsigned short bits) { return bits_of<float>(unsigned{bits} << 16); }
static float from_float16(unsigned short bits) {
  const unsigned sign = (bits & 0x8000u) << 16, rest = (bits & 0x7FFFu) << 13;
  return (bits & 0x7C00) == 0x7C00 ? bits_of<float>(sign | rest | 0x7F800000)
                                   : bits_of<float>(sign | rest) * 0x1p112f;
}
static float from_float32(float x) { return x; }

// Where A[i][k] and B[k][i] are, and D[i][j]: a lane, and an element of its operand.
struct Seat {
  int lane, element;
};
struct Mfma4 {
  enum { kLanes = 64, kDepth = 4 };
  static Seat input(int i, int k, int) { return {16 * k + i, 0}; }
  static Seat output(int i, int j) { return {16 * (i / 4) + j, i % 4}; }
};
struct Mfma16 : Mfma4 {
  enum { kDepth = 16 };
  static Seat input(int i, int k, int) { return {16 * (k / 4) + i, k % 4}; }
};
struct Wmma11 {
  enum { kLanes = 32, kDepth = 16 };
  // Both halves of the wavefront must hold all of it.
  static Seat input(int i, int k, int half) { return {16 * half + i, k}; }
  static Seat output(int i, int j) { return {16 * i % 32 + j, i / 2}; }
};
struct Wmma12 : Wmma11 {
  static Seat input(int i, int k, int) { return {16 * (k / 8) + i, k % 8}; }
  static Seat output(int i, int j) { return {16 * (i / 8) + j, i % 8}; }
};

// The wavefront's last lane to arrive computes for all.
template <class Layout, class Element, float (*widen)(Element), class Operand, class Sums>
__attribute__((optimize("O2"))) Sums matrix_product(Operand a, Operand b, Sums c) {
  enum { kEach = sizeof(Operand) / sizeof(Element), kLanes = Layout::kLanes, kDepth = Layout::kDepth };
  static_assert(sizeof(Sums) * kLanes == 16 * 16 * sizeof(float));
  static Element left[kMostThreads][kEach], right[kMostThreads][kEach];
  static Sums sums[kMostThreads];
  const int thread = threadIdx.x, first = thread / kLanes * kLanes;
  std::memcpy(left[thread], &a, sizeof a);
  std::memcpy(right[thread], &b, sizeof b);
  sums[thread] = c;
  if (thread == first + kLanes - 1) {
    float rows[16][kDepth], columns[2][16][kDepth];
    for (int i = 0; i < 16; ++i) {
      for (int k = 0; k < kDepth; ++k) {
        const Seat seats[2] = {Layout::input(i, k, 0), Layout::input(i, k, 1)};
        rows[i][k] = widen(left[first + seats[i % 2].lane][seats[i % 2].element]);
        for (int half = 0; half < 2; ++half)
          columns[half][i][k] = widen(right[first + seats[half].lane][seats[half].element]);
      }
    }
    for (int i = 0; i < 16; ++i) {
      for (int j = 0; j < 16; ++j) {
        const Seat seat = Layout::output(i, j);
        float sum = sums[first + seat.lane][seat.element];
        for (int k = 0; k < kDepth; ++k) sum += rows[i][k] * columns[i % 2][j][k];
        sums[first + seat.lane][seat.element] = sum;
      }
    }
  }
  pause(kExchanging);
  return sums[thread];
}

}  // namespace pretend

template <class T>
T __shfl_xor(T x, int mask) {
  // Two places are used in turn, so that no lane overwrites what another has yet to read.
  static T values[2][pretend::kMostThreads];
  const int place = ++pretend::exchanges[threadIdx.x] % 2;
  values[place][threadIdx.x] = x;
  pretend::pause(pretend::kExchanging);
  return values[place][threadIdx.x ^ mask];
}

#define PRETEND_PRODUCT(Layout, Element, type) pretend::matrix_product<pretend::Layout, Element, pretend::from_##type>
#define __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, ...) PRETEND_PRODUCT(Mfma4, float, float32)(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, ...) PRETEND_PRODUCT(Mfma16, unsigned short, float16)(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, ...) PRETEND_PRODUCT(Mfma16, unsigned short, bfloat16)(a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 PRETEND_PRODUCT(Wmma11, unsigned short, float16)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 PRETEND_PRODUCT(Wmma11, unsigned short, bfloat16)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 PRETEND_PRODUCT(Wmma12, unsigned short, float16)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 PRETEND_PRODUCT(Wmma12, unsigned short, bfloat16)
