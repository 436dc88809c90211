#include "backends/gpu/codegen/prelude.h"

#include "backends/gpu/codegen/text_template.h"
#include "core/text.h"

namespace tindra::gpu {
namespace {

// What CUDA and HIP spell alike.
constexpr std::string_view kCudaAndHip = R"(
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef float f32; typedef double f64;
#define FOUR(T, bytes) struct __align__(bytes) T##x4 { T x, y, z, w; };
FOUR(i8, 4) FOUR(u8, 4) FOUR(i16, 8) FOUR(u16, 8) FOUR(i32, 16) FOUR(u32, 16) FOUR(f32, 16)
FOUR(i64, 16) FOUR(u64, 16) FOUR(f64, 16)
#undef FOUR
template <int N> struct Words { u32 at[N]; };
#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads)
#define DEVICE static __device__ __forceinline__
#define BUFFER(T, name) T* __restrict__ name
#define ALIASED_BUFFER(T, name) T* name
#define BIND(T, name)
#define WORDS(n) const Words<n> words
#define WORD(i) words.at[i]
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define BARRIER() __syncthreads()
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define mul_hi __umulhi
#define popcount __popc
#define atomic_inc(p) atomicAdd(p, 1)
#define atomic_or atomicOr
#define atomic_xchg atomicExch
#define f32_from_bits __uint_as_float
#define f32_bits __float_as_uint
#define f64_from_bits(x) __longlong_as_double((i64)(x))
#define f64_bits __double_as_longlong
#define full_tanh tanh
#define reciprocal_f64(x) (1.0 / (x))
)";

constexpr std::string_view kCuda = R"(
#define RESIDENT_KERNEL(threads, blocks) extern "C" __global__ __launch_bounds__(threads, blocks)
#define PREFETCH(p) asm volatile("prefetch.L2 [%0];" : : "l"(p))
// For x of at least 1. It is within one unit in the last place, and unlike a division has no branch
// to keep a cell's gates from overlapping.
DEVICE f32 reciprocal_f32(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
// Returns once `*arrivals` has reached `expected`, with every block's earlier stores visible.
DEVICE void wait_for_blocks(u32* arrivals, u32 expected) {
  __syncthreads();
  if (threadIdx.x == 0) {
#if __CUDA_ARCH__ >= 700
    u32 seen;
    asm volatile("red.release.gpu.add.u32 [%0], 1;" : : "l"(arrivals) : "memory");
    do {
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
    } while ((i32)(seen - expected) < 0);
#else
    __threadfence();
    atomicAdd(arrivals, 1);
    while ((i32)(*(volatile u32*)arrivals - expected) < 0) {}
    __threadfence();
#endif
  }
  __syncthreads();
}
#define HAS_FLOAT16
DEVICE f32 widen_float16(u16 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
DEVICE u16 narrow_float16(f32 x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#if __CUDA_ARCH__ >= 800
#define HAS_BFLOAT16
DEVICE u16 narrow_bfloat16(f32 x) {
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
DEVICE f32 round_to_tf32(f32 x) {
  u32 bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return f32_from_bits(bits);
}
// A warp adds a 16 by 8 matrix times an 8 by 8 one to its sums.
DEVICE void multiply_tf32(f32* sums, f32 a0, f32 a1, f32 a2, f32 a3, f32 b0, f32 b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(f32_bits(a0)), "r"(f32_bits(a1)), "r"(f32_bits(a2)), "r"(f32_bits(a3)), "r"(f32_bits(b0)), "r"(f32_bits(b1)));
}
#endif
)";

// It has no wait between blocks and no TF32, so a HIP device's facts must promise neither.
constexpr std::string_view kHip = R"(
// A second bound would count wavefronts and not blocks, and be met by spilling.
#define RESIDENT_KERNEL(threads, blocks) KERNEL(threads)
// GCN has no instruction for it.
#define PREFETCH(p)
// Within one unit in the last place, as CUDA's is.
#define reciprocal_f32 __builtin_amdgcn_rcpf
)";

constexpr std::string_view kOpenCl = R"(
#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
typedef char4 i8x4; typedef short4 i16x4; typedef int4 i32x4; typedef long4 i64x4;
typedef uchar4 u8x4; typedef ushort4 u16x4; typedef uint4 u32x4; typedef ulong4 u64x4;
typedef float f32; typedef float4 f32x4;
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define RESIDENT_KERNEL(threads, blocks) KERNEL(threads)
#define DEVICE static inline
#define BUFFER(T, name) __global char* name##_base, u64 name##_offset
#define ALIASED_BUFFER BUFFER
#define BIND(T, name) __global T* name = (__global T*)(name##_base + name##_offset);
#define WORDS(n) __constant u32* words
#define WORD(i) words[i]
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define THREAD ((u32)get_local_id(0))
#define BLOCK ((u32)get_group_id(0))
#define f32_from_bits(x) as_float((u32)(x))
#define f32_bits as_uint
#define f64_from_bits(x) as_double((u64)(x))
#define f64_bits as_ulong
// Some drivers stop just short of 1, which would leave a gradient where there is none.
#define full_tanh(x) (fabs(x) > 20 ? sign(x) : tanh(x))
#define PREFETCH(p) prefetch(p, 1)
#define reciprocal_f32(x) (1.0f / (x))
#define reciprocal_f64(x) (1.0 / (x))
)";

constexpr std::string_view kOpenClFloat64 = R"(
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64; typedef double4 f64x4;
)";

constexpr std::string_view kCommon = R"(
#define WIDE_WORD(i) ((u64)WORD(i) | (u64)WORD(i + 1) << 32)
// Four elements between registers and aligned memory, in one access.
#define GET4(SPACE, T, to, from) { const T##x4 four = *(SPACE const T##x4*)(from); \
  (to)[0] = four.x; (to)[1] = four.y; (to)[2] = four.z; (to)[3] = four.w; }
#define PUT4(SPACE, T, to, from) { T##x4 four; \
  four.x = (from)[0]; four.y = (from)[1]; four.z = (from)[2]; four.w = (from)[3]; \
  *(SPACE T##x4*)(to) = four; }
#define UNPACK4(T, to, from) GET4(LOCAL, T, to, from)
#define PACK4(T, to, from) PUT4(LOCAL, T, to, from)
#define READ4(T, to, from) GET4(GLOBAL, T, to, from)
#define WRITE4(T, to, from) PUT4(GLOBAL, T, to, from)
DEVICE u64 philox(u64 key, u64 counter) {
  u32 k0 = (u32)key, k1 = (u32)(key >> 32);
  u32 x0 = (u32)counter, x1 = (u32)(counter >> 32), x2 = 0, x3 = 0;
  #pragma unroll
  for (int turn = 0; turn < 10; ++turn) {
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
// The methods are those of core/halves.h.
#define widen_bfloat16(bits) f32_from_bits((u32)(bits) << 16)
#ifndef HAS_BFLOAT16
DEVICE u16 narrow_bfloat16(f32 x) {
  const u32 bits = f32_bits(x);
  return (u16)((x != x ? bits | 0x400000u : bits + 0x7FFFu + (bits >> 16 & 1)) >> 16);
}
#endif
#ifndef HAS_FLOAT16
DEVICE f32 widen_float16(u16 bits) {
  const u32 size = bits & 0x7FFFu, normal = (size << 13) + (size < 0x7C00 ? 112u << 23 : 224u << 23);
  return f32_from_bits((size < 0x400 ? f32_bits((f32)size * 0x1p-24f) : normal) | (bits & 0x8000u) << 16);
}
DEVICE u16 narrow_float16(f32 x) {
  const u32 size = f32_bits(x) & 0x7FFFFFFFu, normal = (size - (112u << 23) + 0xFFFu + (size >> 13 & 1)) >> 13;
  const u32 tiny = f32_bits(fabs(x) + 0.5f) - 0x3F000000u, large = x != x ? 0x7E00 : 0x7C00;
  return (u16)((size < 113u << 23 ? tiny : size < 143u << 23 ? normal : large) | (f32_bits(x) >> 16 & 0x8000));
}
#endif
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
)";

constexpr std::string_view kFloat = R"(
#define neg_${T}(a) (-(a))
#define abs_${T} fabs
#define add_${T}(a, b) ((a) + (b))
#define sub_${T}(a, b) ((a) - (b))
#define mul_${T}(a, b) ((a) * (b))
#define div_${T}(a, b) ((a) / (b))
#define rem_${T} fmod
#define pow_${T} pow
#define sigmoid_${T}(a) reciprocal_${T}(1 + exp(-(a)))
)";

// The methods are those of backends/cpu/isa. F ends a literal of the type.
constexpr std::string_view kFunctions = R"(
DEVICE ${T} tanh_slope_${T}(${T} x) {
  const ${T} e = exp(-2 * fabs(x));
  return 4 * e * reciprocal_${T}((1 + e) * (1 + e));
}
DEVICE ${T} log1p_square_${T}(${T} x) {
  const bool large = fabs(x) > 0x1p60${F};
  return log1p(large ? fabs(x) : x * x) * (large ? 2 : 1);
}
DEVICE ${T} digamma_${T}(${T} x) {
  ${T} z = x < 0 ? 1 - x : x, top = 0, bottom = 1;
  for (; z < 10; z += 1) { top = top * z + bottom; bottom *= z; }
  const ${T} r = 1 / z, s = r * r, t = x - rint(x);
  const ${T} y = log(z) - r / 2 - top / bottom - s * (1.0${F} / 12 - s * (1.0${F} / 120 - s * (1.0${F} / 252
    - s * (1.0${F} / 240 - s * (1.0${F} / 132 - s * (691.0${F} / 32760 - s * (1.0${F} / 12)))))));
  return x >= 0 ? y : t == 0 ? t / t : y - 3.141592653589793${F} * cospi(t) / sinpi(t);
}
DEVICE ${T} inverse_powers_${T}(i32 n, ${T} x) {
  for (${T} sum = 0;; x += 1) {
    const ${T} r = 1 / x;
    ${T} integral = r;
    for (i32 k = 1; k < n; ++k) integral *= k * r;
    if (x < n + 12) { sum += integral * n * r; continue; }
    ${T} s = 1 - 3617.0${F} / 142800 * (n + 14) * (n + 15) * r * r;
    s = 1 - 35.0${F} / 1382 * (n + 12) * (n + 13) * r * r * s;
    s = 1 - 691.0${F} / 27300 * (n + 10) * (n + 11) * r * r * s;
    s = 1 - 5.0${F} / 198 * (n + 8) * (n + 9) * r * r * s;
    s = 1 - 1.0${F} / 40 * (n + 6) * (n + 7) * r * r * s;
    s = 1 - 1.0${F} / 42 * (n + 4) * (n + 5) * r * r * s;
    s = 1 - 1.0${F} / 60 * (n + 2) * (n + 3) * r * r * s;
    return sum + integral * (1 + n * r * (0.5${F} + (n + 1) * r * s / 12));
  }
}
DEVICE ${T} polygamma_${T}(${T} order, ${T} x) {
  if (!(order >= 0 && order <= 1000 && order == floor(order))) return f32_from_bits(0x7FC00000u);
  const i32 n = (i32)order;
  if (n == 0) return digamma_${T}(x);
  const ${T} past = (n & 1 ? 1 : -1) * inverse_powers_${T}(n, x < 0 ? x - floor(x) : x);
  return x < 0 ? past + (inverse_powers_${T}(n, ceil(x) - x) - inverse_powers_${T}(n, 1 - x)) : past;
}
)";

// W is an unsigned type in which arithmetic wraps, and S is whether T is signed.
constexpr std::string_view kInteger = R"(
#define neg_${T}(a) (${T})(0 - (${W})(a))
#define abs_${T}(a) (${S} && (a) < 1 ? neg_${T}(a) : (a))
#define add_${T}(a, b) (${T})((${W})(a) + (${W})(b))
#define sub_${T}(a, b) (${T})((${W})(a) - (${W})(b))
#define mul_${T}(a, b) (${T})((${W})(a) * (${W})(b))
#define div_${T}(a, b) ((b) == 0 ? 0 : ${S} && (b) == (${T})-1 ? neg_${T}(a) : (a) / (b))
#define rem_${T}(a, b) ((b) == 0 || (${S} && (b) == (${T})-1) ? 0 : (a) % (b))
#define shl_${T}(a, b) ((${W})(b) < 8 * sizeof(${T}) ? (${W})(a) << (b) : 0)
#define shr_${T}(a, b) ((${W})(b) < 8 * sizeof(${T}) ? (a) >> (b) : ${S} ? (a) >> (8 * sizeof(${T}) - 1) : 0)
DEVICE ${T} pow_${T}(${T} a, ${T} b) {
  if (b < 1 && b != 0) return a == 1 || a == (${T})-1 ? (b & 1 ? a : 1) : 0;
  ${T} result = 1;
  for (; b != 0; b >>= 1, a = mul_${T}(a, a)) {
    if (b & 1) result = mul_${T}(result, a);
  }
  return result;
}
)";

std::string own_text(Language language, bool has_float64) {
  if (language == Language::OpenCl) return cat(kOpenCl, has_float64 ? kOpenClFloat64 : "");
  return cat(kCudaAndHip, language == Language::Cuda ? kCuda : kHip);
}

}  // namespace

std::string prelude(Language language, bool has_float64) {
  std::string text = cat(own_text(language, has_float64), kCommon);
  for (int number = 0; number <= static_cast<int>(DType::Float64); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (dtype == DType::Bool) continue;
    text += fill_in(is_floating(dtype) ? kFloat : kInteger,
                    {{"T", type_name(dtype)},
                     {"W", itemsize(dtype) == 8 ? "u64" : "u32"},
                     {"S", is_unsigned(dtype) ? 0 : 1}});
  }
  text += fill_in(kFunctions, {{"T", "f32"}, {"F", "f"}});
  if (has_float64) text += fill_in(kFunctions, {{"T", "f64"}, {"F", ""}});
  return text;
}

}  // namespace tindra::gpu
