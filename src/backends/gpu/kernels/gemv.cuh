// GEMV: a few vectors $a times a matrix $b. Square tiles would be mostly padding, and the time is
// that of reading the matrix once, so this is a reduction that keeps a sum for each vector. The
// matrix holds floats, or the codes of ir/packed_matmul.h.

// A line is COLUMNS columns, and has some lanes, which share its depth. At each step a lane takes
// DEEP elements of each column, in RUNS accesses, and of each vector in SMALLS.
enum { FEW = $FEW, COLUMNS = $COLUMNS, DEEP = $DEEP, RUNS = $RUNS, SMALLS = $SMALLS };
enum { THREADS = $threads, AHEAD = $AHEAD, FOLDED = $FOLDED, CLUSTERED = $cluster };
const u32 lanes = $lanes, width = $width;
const u32 lane = (THREAD >> $lane_shift) & (lanes - 1);
const u32 line = (THREAD >> $line_shift) & (width / COLUMNS - 1);
const idx few = $few, wide = $wide, index = block;
const idx strip = $by_splits, split = index - strip * $splits, matrix = $by_across;
const idx column0 = (strip - matrix * $across) * width, column = column0 + line * COLUMNS;
const idx first = split * $split_depth + lane * $lanes_apart, step = $step;
const idx last = column < wide ? min(min($depth, (split + 1) * $split_depth), first + $span) : 0;
const idx a_row = $a_row, a_deep = $a_deep, b_deep = $b_deep;
const idx c_first = ((CLUSTERED > 1 ? 0 : split) * $batch + matrix) * few * wide,
          c_column = $c_column;
GLOBAL const $A* a = $a + ($a_offset + matrix * $a_batch);
GLOBAL const $B* b = $b + ($b_offset + matrix * $b_batch);
idx starts[RUNS];
UNROLLED(r, RUNS)
  starts[r] = min(column + r * (COLUMNS / RUNS), wide - 1) / $columns_in_byte * $b_wide;

if (THREAD < width && column0 + THREAD < wide) {
  const idx at = c_first + (column0 + THREAD) * c_column;
  $prefetch;
}
#if $cluster > 1
ARRIVE_IN_CLUSTER_RELAXED();
#endif
// All of a step's loads are asked for before any is waited for. Those of the first can be on their
// way while the kernel before this one runs, if that cannot be writing the matrix.
$Run large[AHEAD * RUNS];
#define DEPTH_OF(j, k) ((k) + j * step < last ? (k) + j * step : (k))
#define READ_MATRIX(k)                                                                \
  UNROLLED(i, AHEAD * RUNS) {                                                         \
    const idx at = starts[i % RUNS] + DEPTH_OF(i / RUNS, k) / $rows_in_byte * b_deep; \
    large[i] = $stream((GLOBAL const $Run*)(b + at));                                 \
  }
if ($reads_early && first < last) READ_MATRIX(first);
$await;

$T sums[FEW * COLUMNS];
UNROLLED(i, FEW * COLUMNS) sums[i] = 0;
#if $has_scales
f32 scales[COLUMNS], zeros[COLUMNS];
u32 held = ~0u;  // The group of rows that those are for.
#endif
for (idx k = first; k < last; k += AHEAD * step) {
  if (!$reads_early || k > first) READ_MATRIX(k);
  $SmallRun small[AHEAD * FEW * SMALLS];
  u32 groups[AHEAD * DEEP];
  UNROLLED(j, AHEAD) {
    const idx deep = DEPTH_OF(j, k);
    UNROLLED(i, FEW * SMALLS) {
      const idx row = min((idx)(i / SMALLS), few - 1), along = deep + i % SMALLS * (DEEP / SMALLS);
      small[j * FEW * SMALLS + i] = *(GLOBAL const $SmallRun*)(a + (row * a_row + along * a_deep));
    }
    UNROLLED(d, DEEP) groups[j * DEEP + d] = $group;
  }
  UNROLLED(j, AHEAD) {
    if (k + j * step >= last) continue;
    UNROLLED(d, DEEP) {
#if $has_scales
      if (groups[j * DEEP + d] != held) {
        held = groups[j * DEEP + d];
        UNROLLED(c, COLUMNS) {
          const idx own = min(column + c, wide - 1);
          scales[c] = $scale, zeros[c] = $zero;
        }
      }
#endif
      UNROLLED(c, COLUMNS) {
        const $Run run = large[j * RUNS + c / (COLUMNS / RUNS)];
        $T y = $large_element;
#if $has_scales
        y = (y - zeros[c]) * scales[c];
#endif
        UNROLLED(i, FEW) {
          const $SmallRun part = small[(j * FEW + i) * SMALLS + d / (DEEP / SMALLS)];
          const $T x = $small_element, sum = sums[i * COLUMNS + c];
          sums[i * COLUMNS + c] = $multiply_add;
        }
      }
    }
  }
}
#undef READ_MATRIX
#undef DEPTH_OF

// The sums are folded until each thread has one for each vector, of the column THREAD % width.
LOCAL $T* totals = (LOCAL $T*)shared;
UNROLLED(group, FEW / FOLDED) {
  $T* own = sums + group * FOLDED * COLUMNS;
  UNROLLED(i, FOLDED) {
    UNROLLED(c, COLUMNS)
      totals[i * COLUMNS * THREADS + lane * width + line * COLUMNS + c] = own[i * COLUMNS + c];
  }
  BARRIER();
  UNROLLED(i, FOLDED) {
    own[i * COLUMNS] = 0;
    UNROLLED(c, COLUMNS) own[i * COLUMNS] += totals[(i * COLUMNS + c) * THREADS + THREAD];
  }
  BARRIER();
}
UNROLLED(i, FEW) totals[i * THREADS + THREAD] = sums[i * COLUMNS];
u32 left = THREADS;
for (; left > 16 * width; left /= 4) {
  BARRIER();
  const u32 apart = left / 4;
  if (THREAD < apart) {
    UNROLLED(i, FEW) {
      LOCAL $T* mine = totals + i * THREADS + THREAD;
      mine[0] = (mine[0] + mine[apart]) + (mine[2 * apart] + mine[3 * apart]);
    }
  }
}
BARRIER();
#define TOTAL_OF_BLOCK \
  _Pragma("unroll 4") for (u32 j = own; j < left; j += width) total += totals[row * THREADS + j]
#if $cluster > 1
// The splits are the blocks of a cluster, and each is sent a share of the totals to finish.
LOCAL $T* sent = totals + $room;
AWAIT_CLUSTER();
for (u32 e = THREAD; e < few * width; e += THREADS) {
  const u32 row = e >> $width_shift, own = e & (width - 1);
  $T total = 0;
  TOTAL_OF_BLOCK;
  *IN_BLOCK($T, sent + (e / CLUSTERED * CLUSTERED + split), e % CLUSTERED) = total;
}
ARRIVE_IN_CLUSTER();
AWAIT_CLUSTER();
#endif
for (u32 e = THREAD * CLUSTERED + split % CLUSTERED; e < few * width; e += THREADS * CLUSTERED) {
  const u32 row = e >> $width_shift, own = e & (width - 1);
  $T total = 0;
#if $cluster > 1
  UNROLLED(j, CLUSTERED) total += sent[e - split + j];
#else
  TOTAL_OF_BLOCK;
#endif
  const idx at = c_first + row * $c_row + (column0 + own) * c_column;
  if (column0 + own < wide) $epilogue;
}
#undef TOTAL_OF_BLOCK
