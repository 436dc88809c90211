// The tile library: NVIDIA's matrix instructions, from sm_80 on, for a kernel to paste in.
//
// A core matrix is 8 rows of 8 16-bit floats. In shared memory its rows lie one after another. In a
// warp's registers, thread 4 * line + quad has columns 2 * quad and the next of row `line`, in one
// word. Sums have the same places, in two floats.

const u32 lane = THREAD % 32, warp = THREAD / 32, line = lane / 4, quad = lane % 4;

// N adjacent floats if `is_read`, else zeros. The load is issued here, however late it is used.
const auto fetch = [](f32* to, int count, const f32* from, bool is_read) {
  UNROLLED(i, count) to[i] = 0;
  if (count == 4) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.f32 {%0,%1,%2,%3}, [%4];}"
                 : "+f"(to[0]), "+f"(to[1]), "+f"(to[2]), "+f"(to[3])
                 : "l"(from), "r"((u32)is_read)
                 : "memory");
  } else if (count == 2) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %3, 0; @p ld.global.v2.f32 {%0,%1}, [%2];}"
                 : "+f"(to[0]), "+f"(to[1])
                 : "l"(from), "r"((u32)is_read)
                 : "memory");
  } else {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.f32 %0, [%1];}"
                 : "+f"(to[0])
                 : "l"(from), "r"((u32)is_read)
                 : "memory");
  }
};

// Two floats, rounded, in one word.
const auto pack = [](f32 first, f32 second) {
  u32 two;
  asm("cvt.rn.$H2.f32 %0, %1, %2;" : "=r"(two) : "f"(second), "f"(first));
  return two;
};

// Two floats as the sums of three bfloat16 parts, largest first, with a word for each part.
const auto take_part = [=](f32& x, f32& y, f32 high_x, f32 high_y) {
  const u32 part = pack(high_x, high_y);
  x -= f32_from_bits(part << 16);
  y -= f32_from_bits(part & 0xFFFF0000u);
  return part;
};
const auto split = [=](u32* parts, f32 x, f32 y) {
  UNROLLED(p, 3) parts[p] = take_part(x, y, x, y);
};
// The same for `count` parts of any floats. An infinity goes in the last, which meets only the
// other operand's first, and so no zero that the operand itself is not.
const auto split_any = [=](u32* parts, int count, f32 x, f32 y) {
  const auto finite = [](f32 z) { return fabs(z) < 0x1.ffp127f ? z : 0; };
  UNROLLED(p, count)
    parts[p] = p + 1 < count ? take_part(x, y, finite(x), finite(y)) : take_part(x, y, x, y);
};
// The parts of product i, of the one, the three or the six that matter. The smallest come first, as
// the larger would truncate them.
const auto a_part = [](int parts, int i) { return (parts == 3 ? 0x010120 : 0x010) >> 4 * i & 3; };
const auto b_part = [](int parts, int i) {
  return (parts == 3 ? 0x001102 : parts - 1) >> 4 * i & 3;
};

// Stores two core matrices, or their transposes, `apart` bytes from each other.
const auto store_matrices = [=](u32 to, u32 apart, u32 first, u32 second, bool transposes) {
#if $has_warp_groups
  const u32 row = to + lane / 8 % 2 * apart + lane % 8 * 16;
  if (transposes) {
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1,%2};"
                 :
                 : "r"(row), "r"(first), "r"(second)
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1,%2};"
                 :
                 : "r"(row), "r"(first), "r"(second)
                 : "memory");
  }
#else
  UNROLLED(i, 2) {
    u32 word = i ? second : first;
    if (transposes) asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
    asm volatile("st.shared.b32 [%0], %1;"
                 :
                 : "r"(to + i * apart + 4 * lane), "r"(word)
                 : "memory");
  }
#endif
};

// Between a thread's stores to shared memory and the barrier after which they are multiplied.
const auto publish_to_tensor_cores = [] {
#if $has_warp_groups
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
#endif
};

// A barrier in shared memory, at which a warp arrives when it has stored, and waits only later.
const auto start_barrier = [](u32 barrier, u32 warps) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" : : "r"(barrier), "r"(warps) : "memory");
};
const auto arrive = [=](u32 barrier) {
  __syncwarp();
  if (lane == 0)
    asm volatile("{.reg .b64 s; mbarrier.arrive.shared.b64 s, [%0];}" : : "r"(barrier) : "memory");
};
const auto await = [](u32 barrier, u32 phase) {
  for (u32 is_over = 0; !is_over;) {
    asm volatile(
#if $has_warp_groups
        "{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
#else
        "{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
#endif
        : "=r"(is_over)
        : "r"(barrier), "r"(phase % 2)
        : "memory");
  }
};

// On Hopper, has the copy engine fill shared memory, and complete a barrier of one arrival.
const auto copy_in_bulk = [](u32 to, const void* from, u32 bytes, u32 barrier) {
#if $has_warp_groups
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(to), "l"(from), "r"(bytes), "r"(barrier)
      : "memory");
#endif
};

// A barrier between warps of different blocks, which count their arrivals in global memory.
const auto signal = [=](u32* arrivals) {
  __syncwarp();
  if (lane == 0) asm volatile("red.release.gpu.add.u32 [%0], 1;" : : "l"(arrivals) : "memory");
};
const auto wait_for = [](const u32* arrivals, u32 expected) {
  for (u32 seen = 0; seen < expected;)
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
  __syncwarp();
};

// A warp adds a 16 by 16 matrix times a 16 by 8 one to its sums.
const auto multiply_in_warp = [](f32* c, const u32* a, u32 low, u32 high) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.$H.$H.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(low), "r"(high));
};

// On Hopper four warps multiply together, between the first two of these, and may do other work
// until the third.
const auto begin_products = [] {
#if $has_warp_groups
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
#endif
};
const auto commit_products = [] {
#if $has_warp_groups
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
#endif
};
const auto await_products = [](f32* sums) {
#if $has_warp_groups
  asm volatile("wgmma.wait_group.sync.aligned 0;" : : : "memory");
  // Or the compiler could read them before the wait.
  UNROLLED(i, $N / 2) asm volatile("" : "+f"(sums[i]));
#endif
};

//: kCoreMatrices
// A warp's 16 by 16 matrix `a` times a 16 by $N one, into or onto `sums`. Of a's four words, odd
// ones are of the lower rows and the last two of the right columns. The other lies transposed at
// `b`, as two rows of core matrices `pitch` columns apart, one for each half of the depth. Sums
// have four floats for each 8 columns.
const auto multiply = [=](f32* sums, const u32* a, u32 b, u32 pitch, bool adds) {
#if $has_warp_groups
  // The descriptor holds, in units of 16 bytes: the start, the step along the depth, and that
  // across.
  const u64 described = (u64)(b / 16 + (pitch << 16)) | (u64)8 << 32;
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %$r5, 0;"
      "$wgmma, {%$r0,%$r1,%$r2,%$r3}, %$r4, p, 1, 1, 0;}"
      : $sums
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(described), "r"((u32)adds));
#else
  UNROLLED(j, $N / 8) {
    u32 low, high;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                 : "=r"(low), "=r"(high)
                 : "r"(b + (lane / 8 % 2 * pitch + 8 * j + lane % 8) * 16));
    f32* c = sums + 4 * j;
    if (!adds)
      UNROLLED(i, 4) c[i] = 0;
    multiply_in_warp(c, a, low, high);
  }
#endif
};

//: kPanels
// Matrices that lie in shared memory as they do in global memory, in panels of 64 rows of 128
// bytes. Places count runs of 16 bytes, and a panel starts at a multiple of 64. A row's runs are
// swizzled, so that those of a column are in different banks.
enum { PANEL = 512 };
const auto in_panel = [](u32 row, u32 run) { return 8 * row + (run ^ row % 8); };
// The descriptor holds the start, the steps to the next panel and to the next 8 rows, and the
// swizzle.
const auto describe = [](u32 at) { return (u64)(at + (PANEL << 16)) | (u64)(64 | 1 << 30) << 32; };

// Copies 16 bytes, or zeros, while the thread goes on.
const auto copy_run = [](u32 to, const void* from, bool is_read) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(16 * to), "l"(from), "r"(is_read ? 16 : 0)
               : "memory");
};
const auto await_copies = [] { asm volatile("cp.async.wait_all;" : : : "memory"); };

const auto load_matrices = [](u32* to, u32 at, bool transposes) {
  if (transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(16 * at)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(16 * at)
                 : "memory");
  }
};

// Four warps multiply panel `a` by the $N rows or columns from panel `b` on, over one quarter of
// their depth. That runs along a panel's rows if A_DEEP or B_DEEP, as it must before Hopper.
const auto multiply_panels = [=](f32* sums, u32 a, u32 b, int quarter, bool adds) {
#if $has_warp_groups
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %$r2, 0;"
#if $is_tf32
      "$wgmma, %$r0, %$r1, p, 1, 1;}"
#else
      "$wgmma, %$r0, %$r1, p, 1, 1, %$r3, %$r4;}"
#endif
      : $sums
      : "l"(describe(a + quarter * (A_DEEP ? 2 : 128))),
        "l"(describe(b + quarter * (B_DEEP ? 2 : 128))), "r"((u32)adds), "n"(1 - A_DEEP),
        "n"(1 - B_DEEP));
#else
  u32 left[4], right[4];
  load_matrices(left, a + in_panel(warp % 4 * 16 + lane % 16, 2 * quarter + lane / 16), false);
  if (!adds)
    UNROLLED(i, $N / 2) sums[i] = 0;
  UNROLLED(j, $N / 16) {
    load_matrices(
        right, b + in_panel(16 * j + lane / 16 * 8 + lane % 8, 2 * quarter + lane / 8 % 2), false);
    UNROLLED(h, 2) multiply_in_warp(sums + 8 * j + 4 * h, left, right[2 * h], right[2 * h + 1]);
  }
#endif
};

//: kWeighing
// After kPanels, with 64 columns: a warp's 16 by 16 matrix `a` times a quarter of the rows of panel
// `b`, of whose columns the first `width` matter.
const auto weigh_panel = [=](f32* sums, const u32* a, u32 b, int quarter, int width, bool adds) {
#if $has_warp_groups
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %$r5, 0;"
      "$wgmma, {%$r0,%$r1,%$r2,%$r3}, %$r4, p, 1, 1, 1;}"
      : $sums
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(describe(b + 128 * quarter)),
        "r"((u32)adds));
#else
  if (!adds)
    UNROLLED(i, 32) sums[i] = 0;
  UNROLLED(j, 4)
    if (16 * j < width) {
      u32 right[4];
      load_matrices(right, b + in_panel(16 * quarter + lane % 16, 2 * j + lane / 16), true);
      UNROLLED(h, 2) multiply_in_warp(sums + 8 * j + 4 * h, a, right[2 * h], right[2 * h + 1]);
    }
#endif
};
