// A small product $a' $b over a very large depth, such as a weight's gradient over all steps.
//
// Square tiles would be largely padding, and read each operand several times. Here a block holds
// the whole result in its registers, and writes to $partials that of one $stretch of the depth.

enum { M = $m, N = $n, TM = $tm, TN = $tn, YS = $ys, XS = $xs, BK = $bk, THREADS = $threads };
// A row of shared memory has one of a, then one of b. A thread fetches four columns of EACH rows.
enum { ROW = TM * YS + TN * XS, PIECES = (M + N) / 4 };
enum { APART = THREADS / PIECES, EACH = (BK + APART - 1) / APART };
LOCAL f32* tiles = (LOCAL f32*)shared;
const u64 first = min((u64)block * $stretch, $k);
const u32 depth = (u32)min($k - first, (u64)$stretch), x = THREAD % XS,
          y = min(THREAD / XS, (u32)YS - 1);
const u32 wide = THREAD % PIECES * 4, top = THREAD < APART * PIECES ? THREAD / PIECES : BK;
const u32 stride = wide < M ? $a_stride : $b_stride,
          place = top * ROW + (wide < M ? wide : wide - M + TM * YS);
GLOBAL const f32* from =
    (wide < M ? $a + $a_offset : $b + $b_offset - M) + ((first + top) * stride + wide);
f32 sums[TM * TN], next[4 * EACH];
UNROLLED(i, TM * TN) sums[i] = 0;
for (u32 i = THREAD; i < 2 * BK * ROW; i += THREADS) tiles[i] = 0;
BARRIER();
// Each round fetches the rows from `start` on while it multiplies those before.
for (u32 start = 0; start < depth + BK; start += BK) {
  UNROLLED(e, EACH) {
    next[4 * e] = next[4 * e + 1] = next[4 * e + 2] = next[4 * e + 3] = 0;
    if (top + e * APART < BK && start + top + e * APART < depth)
      READ4(f32, next + 4 * e, from + (start + e * APART) * stride);
  }
  LOCAL const f32* tile = tiles + (start / BK + 1) % 2 * BK * ROW;
#pragma unroll 2
  for (int deep = 0; deep < BK; ++deep) {
    f32 left[4], right[TN];
#pragma unroll
    for (int j = 0; j < TN; j += 4)
      UNPACK4(f32, right + j, tile + deep * ROW + TM * YS + j * XS + 4 * x);
#pragma unroll
    for (int i = 0; i < TM; i += 4) {
      UNPACK4(f32, left, tile + deep * ROW + i * YS + 4 * y);
      UNROLLED(j, 4 * TN) sums[i * TN + j] = fma(left[j / TN], right[j % TN], sums[i * TN + j]);
    }
  }
  UNROLLED(e, EACH) {
    if (top + e * APART < BK)
      PACK4(f32, tiles + (start / BK % 2 * BK + e * APART) * ROW + place, next + 4 * e);
  }
  BARRIER();
}
#pragma unroll
for (int i = 0; i < TM * TN; i += 4) {
  const u32 row = i / TN / 4 * 4 * YS + 4 * y + i / TN % 4, column = i % TN * XS + 4 * x;
  if (THREAD < XS * YS && row < M && column < N)
    WRITE4(f32, $partials + (((u64)block * M + row) * N + column), sums + i);
}
