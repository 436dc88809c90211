// The rest of the dialect in CUDA, and the instructions that only NVIDIA's cards have.

#define RESIDENT_KERNEL(threads, blocks) extern "C" __global__ __launch_bounds__(threads, blocks)
// A kernel that starts early touches no memory until those before it have ended. The compiler would
// move read-only loads above the wait, but not above a branch that it cannot see through.
#define AWAIT_EARLIER_KERNELS()                                                           \
  {                                                                                       \
    u64 now;                                                                              \
    asm volatile("griddepcontrol.wait; mov.u64 %0, %%clock64;" : "=l"(now) : : "memory"); \
    if (now == ~0ull) return;                                                             \
  }
// Lets the next kernel start, as far as its own wait.
#define START_NEXT_KERNEL(most_blocks) \
  if (gridDim.x <= most_blocks) asm volatile("griddepcontrol.launch_dependents;")
#define CLUSTER(blocks) __cluster_dims__(blocks, 1, 1)
// A barrier for all of a cluster's blocks, in two halves.
#define ARRIVE_IN_CLUSTER() asm volatile("barrier.cluster.arrive;" : : : "memory")
#define ARRIVE_IN_CLUSTER_RELAXED() asm volatile("barrier.cluster.arrive.relaxed;")
#define AWAIT_CLUSTER() asm volatile("barrier.cluster.wait;" : : : "memory")
// The place in block `rank` of the cluster that `p` is in this block's shared memory.
#define IN_BLOCK(T, p, rank) (T*)__cluster_map_shared_rank(p, rank)
#define HAS_STREAMING
// For what is read once, and should not push all else out of the cache.
DEVICE u32x4 stream_run(const u32x4* p) {
  u32x4 run;
  asm volatile("ld.global.cs.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(run.x), "=r"(run.y), "=r"(run.z), "=r"(run.w)
               : "l"(p));
  return run;
}
// The driver supplies it as it loads the kernel.
extern "C" __device__ void cudaGraphSetConditional(u64 condition, u32 holds);
#define set_loop_condition cudaGraphSetConditional
struct __align__(64) TensorMap {
  u64 opaque[16];
};
#define TENSOR_MAP(name) const __grid_constant__ TensorMap name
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
    while ((i32)(*(volatile u32*)arrivals - expected) < 0) {
    }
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
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(f32_bits(a0)), "r"(f32_bits(a1)), "r"(f32_bits(a2)), "r"(f32_bits(a3)),
        "r"(f32_bits(b0)), "r"(f32_bits(b1)));
}
#endif
