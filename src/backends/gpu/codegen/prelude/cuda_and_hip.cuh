// The dialect in CUDA and HIP, as far as they spell it alike.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
template <class T>
struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Four {
  T x, y, z, w;
};
typedef Four<i8> i8x4;
typedef Four<i16> i16x4;
typedef Four<i32> i32x4;
typedef Four<i64> i64x4;
typedef Four<u8> u8x4;
typedef Four<u16> u16x4;
typedef Four<u32> u32x4;
typedef Four<u64> u64x4;
typedef Four<f32> f32x4;
typedef Four<f64> f64x4;
template <int N>
struct Words {
  u32 at[N];
};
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
#define SHARED_VECTORS(name, count, alignment) \
  SHARED f32x4 name[count] __attribute__((aligned(alignment)))
#define BARRIER() __syncthreads()
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
DEVICE u32 mul_hi(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE i32 popcount(u32 x) { return __popc(x); }
DEVICE u32 atomic_inc(u32* p) { return atomicAdd(p, 1); }
DEVICE u32 atomic_or(u32* p, u32 x) { return atomicOr(p, x); }
DEVICE u32 atomic_max(u32* p, u32 x) { return atomicMax(p, x); }
DEVICE i32 atomic_xchg(i32* p, i32 x) { return atomicExch(p, x); }
DEVICE f32 f32_from_bits(u32 bits) { return __uint_as_float(bits); }
DEVICE u32 f32_bits(f32 x) { return __float_as_uint(x); }
DEVICE f64 f64_from_bits(u64 bits) { return __longlong_as_double((i64)bits); }
DEVICE i64 f64_bits(f64 x) { return __double_as_longlong(x); }
DEVICE f32 full_tanh(f32 x) { return tanh(x); }
DEVICE f64 full_tanh(f64 x) { return tanh(x); }
DEVICE f64 reciprocal_f64(f64 x) { return 1 / x; }
