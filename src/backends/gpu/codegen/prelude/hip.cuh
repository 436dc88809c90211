// The rest of the dialect in HIP. It has no TF32, which a HIP device's properties must not promise.

// A second bound would count wavefronts and not blocks, and be met by spilling.
#define RESIDENT_KERNEL(threads, blocks) KERNEL(threads)
// GCN has no instruction for it.
#define PREFETCH(p)
// Within one unit in the last place, as CUDA's is.
DEVICE f32 reciprocal_f32(f32 x) { return __builtin_amdgcn_rcpf(x); }
#ifdef __AMDGCN__
template <class T>
DEVICE T unhoisted(T x) {
  asm volatile("" : "+v"(x));
  return x;
}
#define UNHOISTED(x) unhoisted(x)
#define UNHOIST_THREAD()                         \
  const u32 own_thread = unhoisted<u32>(THREAD); \
  const struct { u32 x; } threadIdx = {own_thread}
#endif
#define DEVICE_FENCE() __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent")
#define LOAD_NOW(p) __hip_atomic_load(p, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
DEVICE u32 atomic_cmpxchg(u32* p, u32 expected, u32 x) { return atomicCAS(p, expected, x); }
