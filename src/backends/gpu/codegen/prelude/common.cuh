// What every kernel may use, written in the dialect itself.

#ifndef CHECK_LOOPS
#define CHECK_LOOPS
#endif
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)
#ifndef UNHOISTED
#define UNHOISTED(x) (x)
#define UNHOIST_THREAD()
#endif
#define WIDE_WORD(i) ((u64)WORD(i) | (u64)WORD(i + 1) << 32)
// Four elements between registers and aligned memory, in one access.
#define GET4(SPACE, T, to, from)                                            \
  {                                                                         \
    const T##x4 four = *(SPACE const T##x4*)(from);                         \
    (to)[0] = four.x, (to)[1] = four.y, (to)[2] = four.z, (to)[3] = four.w; \
  }
#define PUT4(SPACE, T, to, from)                                                    \
  {                                                                                 \
    T##x4 four;                                                                     \
    four.x = (from)[0], four.y = (from)[1], four.z = (from)[2], four.w = (from)[3]; \
    *(SPACE T##x4*)(to) = four;                                                     \
  }
#define UNPACK4(T, to, from) GET4(LOCAL, T, to, from)
#define PACK4(T, to, from) PUT4(LOCAL, T, to, from)
#define READ4(T, to, from) GET4(GLOBAL, T, to, from)
#define WRITE4(T, to, from) PUT4(GLOBAL, T, to, from)

// A run of 1 or 4 elements, which is zeros unless it `is_there`.
#define READ_RUN(RUN, T, widen, to, is_there, from)        \
  {                                                        \
    T run[4] = {0, 0, 0, 0};                               \
    if (is_there) {                                        \
      if (RUN == 4) READ4(T, run, from);                   \
    }                                                      \
    if (RUN == 1) run[0] = is_there ? *(from) : 0;         \
    for (int i = 0; i < RUN; ++i) (to)[i] = widen(run[i]); \
  }

#ifndef HAS_STREAMING
DEVICE u32x4 stream_run(GLOBAL const u32x4* p) { return *p; }
#endif
// The bits of a run from `first` to the end of their word.
DEVICE u32 bits_in_run(u32x4 run, int first) {
  return (first < 32 ? run.x : first < 64 ? run.y : first < 96 ? run.z : run.w) >> first % 32;
}
// Integers in the order of the floats that have these bits. The two zeros are equal, and NaN is
// last.
#define ORDERED_BITS(name, K, infinity)                                 \
  DEVICE K name(K bits) {                                               \
    const K sign = ~(~(K)0 >> 1), size = bits & ~sign;                  \
    return size > infinity ? ~(K)0 : bits > sign ? ~bits : bits | sign; \
  }
ORDERED_BITS(ordered_f32, u32, 0x7F800000u)
ORDERED_BITS(ordered_f64, u64, (u64)0x7FF << 52)
DEVICE u64 philox(u64 key, u64 counter) {
  u32 k0 = (u32)key, k1 = (u32)(key >> 32);
  u32 x0 = (u32)counter, x1 = (u32)(counter >> 32), x2 = 0, x3 = 0;
  UNROLLED(round, 10) {
    const u32 y0 = mul_hi(0xCD9E8D57u, x2) ^ x1 ^ k0, y2 = mul_hi(0xD2511F53u, x0) ^ x3 ^ k1;
    x1 = 0xCD9E8D57u * x2;
    x3 = 0xD2511F53u * x0;
    x0 = y0;
    x2 = y2;
    k0 += 0x9E3779B9u;
    k1 += 0xBB67AE85u;
  }
  return x0 | (u64)x1 << 32;
}
#ifdef ON_MESA
// Mesa 22.3's optimiser, which all its devices share, takes the least int32 for +2^31 when it
// compares a plain cast with a literal. It then finds that no such number is negative.
DEVICE i64 widen_int32(i32 x) { return upsample(x >> 31, (u32)x); }
#else
DEVICE i64 widen_int32(i32 x) { return x; }
#endif
// The methods are those of core/halves.h.
DEVICE f32 widen_bfloat16(u16 bits) { return f32_from_bits((u32)bits << 16); }
#ifndef HAS_BFLOAT16
DEVICE u16 narrow_bfloat16(f32 x) {
  const u32 bits = f32_bits(x);
  return (u16)((x != x ? bits | 0x400000u : bits + 0x7FFFu + (bits >> 16 & 1)) >> 16);
}
#endif
#ifndef HAS_FLOAT16
DEVICE f32 widen_float16(u16 bits) {
  const u32 size = bits & 0x7FFFu;
  const u32 normal = (size << 13) + (size < 0x7C00 ? 112u << 23 : 224u << 23);
  const u32 magnitude = size < 0x400 ? f32_bits((f32)size * 0x1p-24f) : normal;
  return f32_from_bits(magnitude | (bits & 0x8000u) << 16);
}
DEVICE u16 narrow_float16(f32 x) {
  const u32 size = f32_bits(x) & 0x7FFFFFFFu;
  const u32 normal = (size - (112u << 23) + 0xFFFu + (size >> 13 & 1)) >> 13;
  const u32 tiny = f32_bits(fabs(x) + 0.5f) - 0x3F000000u, large = x != x ? 0x7E00 : 0x7C00;
  const u32 magnitude = size < 113u << 23 ? tiny : size < 143u << 23 ? normal : large;
  return (u16)(magnitude | (f32_bits(x) >> 16 & 0x8000));
}
#endif
// By the method of backends/cpu/isa/erf.h, with one polynomial for the whole range. GELU spends
// most of its time here, and its derivative shares the exponential.
DEVICE f32 erfc_f32(f32 x) {
  const f32 t = reciprocal_f32(fma(fabs(x), 0.5f, 1.0f)), u = t - 0.5f, square = x * x;
  const f32 terms[] = {0.012931548f, -0.06820301f, 0.0462015f,  0.097504064f, -0.10293225f,
                       -0.17203368f, 0.14574216f,  0.55894333f, 0.68716097f,  0.51079136f};
  f32 scaled = terms[0];
  UNROLLED(i, 9) scaled = fma(scaled, u, terms[i + 1]);
  scaled *= t;
  const f32 tail = exp(-square) * fma(fmin(fma(-x, x, square), 1.0f), scaled, scaled);
  return x < 0 ? 2 - tail : tail;
}
#define erfc_f64 erfc
// The words of `fault` are those of backend::Fault.
DEVICE i64 check_index(GLOBAL i32* fault, i64 index, i64 low, i64 size, i32 operation) {
  if (index >= low && index < size) return index < 0 ? index + size : index;
  if (atomic_xchg(fault, 1) == 0) {
    fault[1] = operation;
    ((GLOBAL i64*)fault)[1] = index;
    ((GLOBAL i64*)fault)[2] = size;
  }
  return 0;
}
