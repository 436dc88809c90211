// The rest of the dialect in HIP. It has no wait between blocks and no TF32, so a HIP device's
// facts must promise neither.

// A second bound would count wavefronts and not blocks, and be met by spilling.
#define RESIDENT_KERNEL(threads, blocks) KERNEL(threads)
// GCN has no instruction for it.
#define PREFETCH(p)
// Within one unit in the last place, as CUDA's is.
DEVICE f32 reciprocal_f32(f32 x) { return __builtin_amdgcn_rcpf(x); }
