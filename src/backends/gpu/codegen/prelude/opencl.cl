// The dialect in OpenCL C 1.2.

#pragma OPENCL FP_CONTRACT OFF
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef char4 i8x4;
typedef short4 i16x4;
typedef int4 i32x4;
typedef long4 i64x4;
typedef uchar4 u8x4;
typedef ushort4 u16x4;
typedef uint4 u32x4;
typedef ulong4 u64x4;
typedef float f32;
typedef float4 f32x4;
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define RESIDENT_KERNEL(threads, blocks) KERNEL(threads)
#define DEVICE static inline
#define BUFFER(T, name) __global char* restrict name##_base, u64 name##_offset
#define ALIASED_BUFFER(T, name) __global char *name##_base, u64 name##_offset
#define BIND(T, name) __global T* name = (__global T*)(name##_base + name##_offset);
#ifdef ON_LLVMPIPE
// Mesa 22.3's llvmpipe reuses, after a loop, a constant that the loop's condition has loaded. It is
// then 0 in the threads that left the loop before their neighbours. So words are volatile.
#define WORDS(n) volatile __global u32 *words, volatile __global u32 *loop_check
// A thread's loops share 65,535 iterations, and once those are spent each loop ends after its first
// pass. So one more loop tells whether any was cut short. The words are those of LoopCheck.
#define CHECK_LOOPS                                 \
  {                                                 \
    u32 passes = 0;                                 \
    while (passes < loop_check[0]) ++passes;        \
    if (passes != loop_check[0]) loop_check[1] = 1; \
  }
#else
#define WORDS(n) __constant u32* words
#endif
#define WORD(i) words[i]
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
// Given an array of vectors, Mesa 22.3 reads a scalar at a constant offset past the first as 0.
#define SHARED_VECTORS(name, count, alignment)                             \
  __local u8 name##_bytes[16 * count] __attribute__((aligned(alignment))); \
  __local f32x4* const name = (__local f32x4*)name##_bytes
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define THREAD ((u32)get_local_id(0))
#define BLOCK ((u32)get_group_id(0))
// Some drivers stop just short of 1, which would leave a gradient where there is none.
#define full_tanh(x) (fabs(x) > 20 ? sign(x) : tanh(x))
DEVICE f32 f32_from_bits(u32 bits) { return as_float(bits); }
DEVICE u32 f32_bits(f32 x) { return as_uint(x); }
DEVICE f32 reciprocal_f32(f32 x) { return 1 / x; }
#ifdef HAS_PTX
// OpenCL 1.2's own fences reach no further than a block.
#if HAS_PTX >= 7
#define DEVICE_FENCE() __asm__ __volatile__("fence.acq_rel.gpu;" : : : "memory")
#else
#define DEVICE_FENCE() __asm__ __volatile__("membar.gl;" : : : "memory")
#endif
#define LOAD_NOW(p) (*(volatile __global u32*)(p))
#define PREFETCH(p) __asm__ __volatile__("prefetch.global.L2 [%0];" : : "l"(p))
#else
#define PREFETCH(p) prefetch(p, 1)
#endif

//: kFloat64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
typedef double4 f64x4;
DEVICE f64 f64_from_bits(u64 bits) { return as_double(bits); }
DEVICE u64 f64_bits(f64 x) { return as_ulong(x); }
DEVICE f64 reciprocal_f64(f64 x) { return 1 / x; }
