// A block computes a BM by BN tile, BK of the depth at a time, and each thread TM by TN of it. A
// small tile leaves threads over, so its depth is shared among several layers of threads. $a and $b
// declare how the factors are loaded, as matmul.cuh and convolution.cuh do.

enum { BM = $BM, BN = $BN, BK = $BK, TM = $TM, TN = $TN, THREADS = $threads };
enum { XS = BN / TN, YS = BM / TM, LAYERS = THREADS / (XS * YS), AS = BM + 4, BS = BN + 4 };
enum { A_EACH = BM * BK / THREADS, B_EACH = BN * BK / THREADS, PASSES = $passes };
LOCAL $T* a_tile = (LOCAL $T*)shared;
LOCAL $T* b_tile = a_tile + BK * AS;
const idx m = $m, n = $n, index = block;
const idx strip = $by_across, matrix = $by_down, split = $by_batch;
const idx column0 = (index - strip * $across) * BN, batch = matrix - split * $batch;
$live;
#if $skips_rows
if ((strip - matrix * $down) * BM >= live_steps) return;
const idx row0 = LIVE_AT((strip - matrix * $down) * BM);
#else
const idx row0 = (strip - matrix * $down) * BM;
#endif
#if $skips_depth
const idx share = ((live_steps + $splits - 1) / $splits + BK - 1) / BK * BK;
const idx earlier = split * share, first = LIVE_AT(earlier),
          depth = min(live_steps - min(earlier, live_steps), share);
#define ONWARDS (LIVE_AT(earlier + start + BK) - LIVE_AT(earlier + start))
#else
const idx first = split * $split_depth, depth = min($k - first, $split_depth);
#define ONWARDS BK
#endif
// Shared memory serves a wide load twice as fast when pairs of adjacent threads ask for the same.
const u32 x = THREAD / 2 % XS, y = (THREAD / (2 * XS) * 2 + THREAD % 2) % YS,
          layer = THREAD / (XS * YS);

// Where a thread's e-th load falls in a tile of WIDTH. Along the depth, 8 threads share a sector.
#define DEEP(WIDTH, along_depth, e)                                                    \
  (along_depth ? THREAD % 8 + (e)*THREADS / (8 * WIDTH) * 8 + THREAD / (8 * WIDTH) * 8 \
               : (e)*THREADS / WIDTH + THREAD / WIDTH)
#define WIDE(WIDTH, along_depth, e)                           \
  (along_depth ? (e)*THREADS / 8 % WIDTH + THREAD / 8 % WIDTH \
               : (e)*THREADS % WIDTH + THREAD % WIDTH)
#define FETCH(into, NAME, WIDTH, EACH, along_depth, width_left)                       \
  UNROLLED(e, EACH) {                                                                 \
    const u32 deep = DEEP(WIDTH, along_depth, e), wide = WIDE(WIDTH, along_depth, e); \
    LOAD_##NAME(into[e], deep < depth - start && wide < width_left, wide, deep);      \
  }                                                                                   \
  NEXT_##NAME(ONWARDS)
$a;
$b;

$T sums[TM * TN], a_next[A_EACH], b_next[B_EACH];
UNROLLED(i, TM * TN) sums[i] = 0;
idx start = 0;
FETCH(a_next, a, BM, A_EACH, $a_deep, m - row0);
FETCH(b_next, b, BN, B_EACH, $b_deep, n - column0);
do {
  UNROLLED(e, A_EACH) a_tile[DEEP(BM, $a_deep, e) * AS + WIDE(BM, $a_deep, e)] = a_next[e];
  UNROLLED(e, B_EACH) b_tile[DEEP(BN, $b_deep, e) * BS + WIDE(BN, $b_deep, e)] = b_next[e];
  BARRIER();
  start += BK;
  if (start < depth) {
    FETCH(a_next, a, BM, A_EACH, $a_deep, m - row0);
    FETCH(b_next, b, BN, B_EACH, $b_deep, n - column0);
  }
#pragma unroll 8
  for (int step = 0; step < BK / LAYERS; ++step) {
    const u32 deep = step * LAYERS + layer;
    $T left[TM], right[TN];
#pragma unroll
    for (int i = 0; i < TM; i += 4) UNPACK4($T, left + i, a_tile + deep * AS + i * YS + 4 * y);
#pragma unroll
    for (int j = 0; j < TN; j += 4) UNPACK4($T, right + j, b_tile + deep * BS + j * XS + 4 * x);
    UNROLLED(i, TM * TN) sums[i] = fma(left[i / TN], right[i % TN], sums[i]);
  }
  BARRIER();
} while (start < depth);
#undef ONWARDS
#undef DEEP
#undef WIDE
#undef FETCH
#undef LOAD_a
#undef NEXT_a
#undef LOAD_b
#undef NEXT_b

// The sums go through shared memory, which adds up the layers and lines threads up with columns.
enum { ROWS = BM / PASSES, EACH = TM / PASSES };
UNROLLED(pass, PASSES) {
  if (pass > 0) BARRIER();
#pragma unroll
  for (int i = 0; i < EACH * TN; i += 4) {
    PACK4($T,
          a_tile + (layer * ROWS + i / TN / 4 * 4 * YS + 4 * y + i / TN % 4) * BN + i % TN * XS +
              4 * x,
          sums + pass * EACH * TN + i);
  }
  BARRIER();
#pragma unroll 4
  for (u32 e = THREAD; e < ROWS * BN; e += THREADS) {
    const idx row = row0 + pass * ROWS + e / BN, column = column0 + e % BN;
    $T total = a_tile[e];
#pragma unroll
    for (int other = 1; other < LAYERS; ++other) total += a_tile[other * ROWS * BN + e];
    const idx at = $line * n + column;
    if (row < m && column < n) $epilogue;
  }
}
