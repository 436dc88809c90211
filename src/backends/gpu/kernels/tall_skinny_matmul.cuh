// Very many short rows $a times one small matrix $b, such as the projection of all steps.
//
// Its time goes to writing the result $c. So a block keeps the matrix in shared memory, goes
// through band after band of rows, and writes whole rows straight from its registers.

enum { K = $k, N = $n, XS = $xs, YS = $ys, THREADS = $threads };
enum { BM = 8 * YS, AS = K + 4, BS = 8 * XS };
enum { EACH = (BM * K / 4 + THREADS - 1) / THREADS };
LOCAL f32* matrix = (LOCAL f32*)shared;
LOCAL f32* bands = matrix + K * BS;
const u64 m = $m;
const u32 x = THREAD % XS, y = min(THREAD / XS, (u32)YS - 1);
for (u32 i = THREAD; i < K * BS; i += THREADS) matrix[i] = i % BS < N ? $b[i / BS * N + i % BS] : 0;
// Each round fetches a band while it multiplies the one before.
for (u32 round = 0; round <= $rounds; ++round) {
  const u64 first = ((u64)round * $blocks + block) * BM, before = first - (u64)$blocks * BM;
  f32 next[4 * EACH];
  UNROLLED(e, EACH) {
    const u32 at = (e * THREADS + THREAD) * 4;
    next[4 * e] = next[4 * e + 1] = next[4 * e + 2] = next[4 * e + 3] = 0;
    if (at < BM * K && first + at / K < m) READ4(f32, next + 4 * e, $a + (first * K + at));
  }
  if (round > 0 && before < m) {
    LOCAL const f32* band = bands + ((round + 1) % 2 * BM + y) * AS;
    f32 sums[64];
    UNROLLED(i, 64) sums[i] = 0;
#pragma unroll 1
    for (int deep = 0; deep < K; deep += 4) {
      f32 left[4], right[32];
      UNROLLED(j, 8)
        UNPACK4(f32, right + 4 * j, matrix + (deep + j / 2) * BS + j % 2 * 4 * XS + 4 * x);
      UNROLLED(i, 8) {
        UNPACK4(f32, left, band + i * YS * AS + deep);
        UNROLLED(j, 32) sums[8 * i + j % 8] = fma(left[j / 8], right[j], sums[8 * i + j % 8]);
      }
    }
    GLOBAL f32* c = $c + ((before + y) * N + 4 * x);
    const u32 rows = THREAD < XS * YS ? (u32)min(m - before, (u64)BM) : 0;
    UNROLLED(i, 16) {
      if (i / 2 * YS + y < rows && i % 2 * 4 * XS + 4 * x < N)
        WRITE4(f32, c + (i / 2 * YS * N + i % 2 * 4 * XS), sums + 4 * i);
    }
  }
  UNROLLED(e, EACH) {
    const u32 at = (e * THREADS + THREAD) * 4;
    if (at < BM * K) PACK4(f32, bands + (round % 2 * BM + at / K) * AS + at % K, next + 4 * e);
  }
  BARRIER();
}
