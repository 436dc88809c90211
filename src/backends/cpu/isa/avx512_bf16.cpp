#include <immintrin.h>

#include "backends/cpu/isa/pairs.h"

namespace tindra::cpu {
namespace {

struct Avx512Pairs {
  using Sums = __m512;

  static Sums load(const float* from) { return _mm512_loadu_ps(from); }
  static void store(float* to, Sums sums) { _mm512_storeu_ps(to, sums); }
  static Sums add_products(Sums sums, Pair left, const Pair* right) {
    return _mm512_dpbf16_ps(sums,
                            __builtin_bit_cast(__m512bh, _mm512_set1_epi32(static_cast<int>(left))),
                            __builtin_bit_cast(__m512bh, _mm512_loadu_si512(right)));
  }
};

}  // namespace

const PairKernels kAvx512PairKernels = pairs::kernels_around(pairs::multiply_vectors<Avx512Pairs>);

}  // namespace tindra::cpu
