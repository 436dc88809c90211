// A block computes a BM by BN tile, BK of the depth at a time, and each thread TM by TN of it. A
// small tile leaves threads over, so its depth is shared among several layers of threads. $a and $b
// declare how the factors are loaded, as matmul.cuh and convolution.cuh do. On AMD's matrix cores,
// matrix_cores.cuh keeps the sums and multiplies, and the factors are of $E.

enum { BM = $BM, BN = $BN, BK = $BK, TM = $TM, TN = $TN, THREADS = $threads };
enum { XS = BN / TN, YS = BM / TM, LAYERS = THREADS / (XS * YS), AS = BM + 4, BS = BN + 4 };
enum { A_EACH = BM * BK / THREADS, B_EACH = BN * BK / THREADS, PASSES = $passes };
// With two stages, one is filled while the other is read, which saves a barrier.
enum { STAGES = $stages, STAGE = BK * (AS + BS), RUN_a = $a_run, RUN_b = $b_run };
LOCAL $T* tiles = (LOCAL $T*)shared;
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

// Where a thread's e-th run of elements falls in a tile of WIDTH. Along the depth, neighbouring
// threads share a sector of 8.
#define DEEP(RUN, WIDTH, along_depth, e)                                                           \
  (along_depth ? THREAD * RUN % 8 + (e)*THREADS / (8 * WIDTH) * 8 + THREAD * RUN / (8 * WIDTH) * 8 \
               : (e)*THREADS / WIDTH + THREAD * RUN / WIDTH)
#define WIDE(RUN, WIDTH, along_depth, e)                            \
  (along_depth ? (e)*THREADS / 8 % WIDTH + THREAD * RUN / 8 % WIDTH \
               : (e)*THREADS % WIDTH + THREAD * RUN % WIDTH)
#define EACH_RUN(NAME, WIDTH, EACH, along_depth, work)           \
  _Pragma("unroll") for (int e = 0; e < EACH; e += RUN_##NAME) { \
    const u32 deep = DEEP(RUN_##NAME, WIDTH, along_depth, e);    \
    const u32 wide = WIDE(RUN_##NAME, WIDTH, along_depth, e);    \
    work;                                                        \
  }
#define FETCH(NAME, WIDTH, EACH, along_depth, width_left)                                         \
  EACH_RUN(NAME, WIDTH, EACH, along_depth,                                                        \
           LOAD_##NAME((NAME##_next + e), deep < depth - start && wide < width_left, wide, deep)) \
  NEXT_##NAME(ONWARDS)
#if $on_matrix_cores
#define KEEP(NAME, WIDTH, EACH, along_depth)                                                 \
  EACH_RUN(NAME, WIDTH, EACH, along_depth, {                                                 \
    UNROLLED(i, RUN_##NAME)                                                                  \
      NAME##_tile[wide * PITCH + deep + i * (along_depth ? 1 : PITCH)] = NAME##_next[e + i]; \
  })
#else
#define KEEP(NAME, WIDTH, EACH, along_depth)                                         \
  EACH_RUN(NAME, WIDTH, EACH, along_depth, {                                         \
    LOCAL $T* to = NAME##_tile + deep * (WIDTH + 4) + wide;                          \
    if (RUN_##NAME == 4 && !along_depth) {                                           \
      PACK4($T, to, NAME##_next + e);                                                \
    } else {                                                                         \
      for (int i = 0; i < RUN_##NAME; ++i) to[i * (WIDTH + 4)] = NAME##_next[e + i]; \
    }                                                                                \
  })
#endif
$a;
$b;

#if $on_matrix_cores
$matrix_cores;
enum { A_ELEMENTS = BM * PITCH };
#else
$T sums[TM * TN];
UNROLLED(i, TM * TN) sums[i] = 0;
enum { A_ELEMENTS = BK * AS };
#endif
$E a_next[A_EACH], b_next[B_EACH];
idx start = 0;
FETCH(a, BM, A_EACH, $a_deep, m - row0);
FETCH(b, BN, B_EACH, $b_deep, n - column0);
do {
  LOCAL $E* a_tile = (LOCAL $E*)(tiles + (u32)(start / BK % STAGES) * STAGE);
  LOCAL $E* b_tile = a_tile + A_ELEMENTS;
  KEEP(a, BM, A_EACH, $a_deep);
  KEEP(b, BN, B_EACH, $b_deep);
  BARRIER();
  start += BK;
  if (start < depth) {
    FETCH(a, BM, A_EACH, $a_deep, m - row0);
    FETCH(b, BN, B_EACH, $b_deep, n - column0);
  }
#if $on_matrix_cores
  multiply_tiles(a_tile, b_tile);
#else
#pragma unroll $unroll
  for (int step = 0; step < BK / LAYERS; ++step) {
    const u32 deep = step * LAYERS + layer;
    $T left[TM], right[TN];
#pragma unroll
    for (int i = 0; i < TM; i += 4) UNPACK4($T, left + i, a_tile + deep * AS + i * YS + 4 * y);
#pragma unroll
    for (int j = 0; j < TN; j += 4) UNPACK4($T, right + j, b_tile + deep * BS + j * XS + 4 * x);
    UNROLLED(i, TM * TN) sums[i] = fma(left[i / TN], right[i % TN], sums[i]);
  }
#endif
#if $stages == 1
  BARRIER();
#endif
} while (start < depth);
#if $stages > 1
BARRIER();
#endif
#undef ONWARDS
#undef DEEP
#undef WIDE
#undef EACH_RUN
#undef FETCH
#undef KEEP
#undef LOAD_a
#undef NEXT_a
#undef LOAD_b
#undef NEXT_b

// The sums go through shared memory, which adds up the layers and lines threads up with columns.
enum { ROWS = BM / PASSES, EACH = TM / PASSES, FINISHED = $finished };
UNROLLED(pass, PASSES) {
  if (pass > 0) BARRIER();
#if $on_matrix_cores
  store_sums(tiles, pass);
#else
#pragma unroll
  for (int i = 0; i < EACH * TN; i += 4) {
    PACK4($T,
          tiles + (layer * ROWS + i / TN / 4 * 4 * YS + 4 * y + i / TN % 4) * BN + i % TN * XS +
              4 * x,
          sums + pass * EACH * TN + i);
  }
#endif
  BARRIER();
#pragma unroll $finishing_unroll
  for (u32 e = THREAD * FINISHED; e < ROWS * BN; e += THREADS * FINISHED) {
    const idx row = row0 + pass * ROWS + e / BN, column = column0 + e % BN;
    $T four_totals[FINISHED];
    UNROLLED(i, FINISHED) four_totals[i] = tiles[e + i];
#pragma unroll
    for (int other = 1; other < LAYERS; ++other) {
      UNROLLED(i, FINISHED) four_totals[i] += tiles[other * ROWS * BN + e + i];
    }
    $T total = four_totals[0];
    const idx at = $line * n + column;
    if (row < m && column < n) $epilogue;
  }
}
