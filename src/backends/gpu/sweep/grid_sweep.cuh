// The grid template: a persistent RNN for matrices that one multiprocessor cannot hold.
//
// All blocks go through a step together, in ticks. In a product's tick each block multiplies the
// vectors of the whole batch by its own tile of the matrix, which stays in its shared memory as far
// as it fits. In a cell's tick each thread takes some units of some rows. Vectors, partial sums and
// states pass between them through the device's cache. Iteration i is the i-th unmasked step of
// each row.
//
// Between ticks the blocks wait for each other. Where the driver does not promise to run them all
// at once, a roll call finds those that do run, and they share the work of all (Sorensen et al.
// 2016, occupancy discovery). With no fence for the device, each tick is a launch of the same
// kernel. So no wait can ever deadlock.

//: kTicks
enum { THREADS = $threads, BLOCKS = $blocks, TICKS = $ticks, BM = $band, BK = $chunk, AS = BK + 4 };
const u32 batch = $batch, bands = (batch + BM - 1) / BM;
GLOBAL u32* control = $control;
GLOBAL const u32* iterations = control + $counters;
LOCAL $T* memory = (LOCAL $T*)shared;
u32 tick = 0, end = iterations[0] * TICKS + 1, place = block, present = BLOCKS;
$roll_call;
#if $one_launch
$load_weights;
#else
tick = control[block];
BARRIER();
if (THREAD == 0) control[block] = tick + 1;
#endif
// AMD's scalar registers are too few for all that is the same in every tick.
const u32 elements = UNHOISTED(batch * H);
const u32 first_element = UNHOISTED(place * THREADS), all_threads = UNHOISTED(present * THREADS);
for (; tick < end; ++tick) {
  UNHOIST_THREAD();
  const u32 iteration = tick / TICKS;
  $work;
  $wait;
}

//: kRollCall
// The first block to see that all have come, or to tire of waiting, says how many take part.
{
  LOCAL u32* answer = (LOCAL u32*)shared;
  if (THREAD == 0) {
    answer[0] = atomic_inc(control + 1);
    u32 come = answer[0] + 1;
    for (int i = 0; i < 256 && come < BLOCKS && LOAD_NOW(control + 2) == 0; ++i)
      come = max(come, LOAD_NOW(control + 1));
    const u32 said = atomic_cmpxchg(control + 2, 0, come);
    answer[1] = said == 0 ? come : said;
  }
  BARRIER();
  place = answer[0];
  present = answer[1];
  if (place >= present) end = 0;
  BARRIER();
}

//: kWaitForPresent
BARRIER();
if (THREAD == 0) {
  DEVICE_FENCE();
  atomic_inc(control);
  while ((i32)(LOAD_NOW(control) - (tick + 1) * present) < 0) {
  }
  DEVICE_FENCE();
}
BARRIER();

//: kCell
for (u32 element = first_element + THREAD; element < (tick % TICKS == $tick ? elements : 0);
     element += all_threads) {
  const u64 row = element / H;
  const u32 unit = element % H;
  GLOBAL const u32* route = $routes + (row * (steps + 3) + iteration);
  const u32 finished = route[0], current = route[1], following = route[2];
  $work;
}

//: kLoadInputs
// It loads whether or not the row has such a step, so that all loads are on their way at once.
{
  const u32 nth = min($step, steps - 1), later = $step < steps ? $later : 0;
  $load;
}

//: kTile
// kLoadWeights and kProduct each stand between this and kEndTile.
enum { BN = $columns, BS = BN + 8, ACROSS = $across };
enum { SPLITS = $splits, CHUNKS = $chunks, RESIDENT = $resident };
enum { DEPTH = $depth, WIDTH = $width, TILES = $products * ACROSS * SPLITS };
enum { TEAMS = BLOCKS > TILES ? BLOCKS / TILES : 1, B_EACH = BK * BN / THREADS };
LOCAL $T* b_tiles = memory + $b_tiles;
#define LOCATE(job)                                                          \
  const u32 column0 = (job) % ACROSS * BN, split = (job) / ACROSS % SPLITS,  \
            product = (job) % TILES / (ACROSS * SPLITS);                     \
  const u32 column = THREAD % BN, deep = split * CHUNKS * BK + THREAD / BN;  \
  GLOBAL const $T* b = $matrix + ($offset + (u64)product * $product_stride + \
                                  (u64)deep * $row_stride + column0 + column);
#define WEIGHT(r) \
  (deep + (r) < DEPTH && column0 + column < WIDTH ? $rounded(b[(u64)(r)*$row_stride]) : 0)
#define PLACE(r) b_tiles[((r) + THREAD / BN) * BS + column]

//: kEndTile
#undef LOCATE
#undef WEIGHT
#undef PLACE

//: kLoadWeights
if (place < TILES * TEAMS) {
  LOCATE(place);
#pragma unroll 8
  for (u32 r = 0; r < RESIDENT * BK; r += THREADS / BN) PLACE(r) = WEIGHT(r);
}

//: kProduct
enum { XS = BN / 4, TM = BM * XS / THREADS, A_EACH = BM * BK / THREADS, A_ROWS = 4 * THREADS / BK };
// Pairs of adjacent threads ask shared memory for the same, which it serves twice as fast.
const u32 top = (THREAD / (2 * XS) * 2 + THREAD % 2) * TM, across = THREAD / 2 % XS * 4;
// Teams of blocks have the same tiles, and take different bands of rows.
for (u32 job = place; job < (tick % TICKS == $tick ? TILES * TEAMS : 0); job += present) {
  LOCATE(job);
  // A block that stands in for others cannot keep its weights.
#pragma unroll 1
  for (u32 r = 0; present < BLOCKS && r < RESIDENT * BK; r += THREADS / BN) PLACE(r) = WEIGHT(r);
  for (u32 band = job / TILES; band < bands; band += TEAMS) {
    const u32 rows =
        bands == 1 || iteration < iterations[1 + band] ? min(batch - band * BM, (u32)BM) : 0;
    const u32 a_row = THREAD / (BK / 4), a_deep = THREAD % (BK / 4) * 4;
    GLOBAL const $T* a = $vectors + (((u64)band * BM + a_row) * $vector_width + $first_vector +
                                     (product * SPLITS + split) * CHUNKS * BK + a_deep);
    $T sums[4 * TM], a_next[A_EACH], b_next[B_EACH];
    UNROLLED(i, 4 * TM) sums[i] = 0;
    UNROLLED(i, A_EACH) a_next[i] = 0;
// Each round fetches a chunk while it multiplies the one before.
#pragma unroll 1
    for (int chunk = -1; chunk < (rows > 0 ? CHUNKS : -1); ++chunk) {
      if (chunk + 1 < CHUNKS) {
#pragma unroll
        for (int i = 0; i < A_EACH; i += 4) {
          if (a_row + i / 4 * A_ROWS < rows)
            READ4($T, a_next + i, a + (i / 4 * A_ROWS * $vector_width + (chunk + 1) * BK));
        }
        if (RESIDENT < CHUNKS && chunk + 1 >= RESIDENT) {
          UNROLLED(i, B_EACH) b_next[i] = WEIGHT((chunk + 1) * BK + i * (THREADS / BN));
        }
      }
      if (chunk >= 0) {
        LOCAL const $T* b_tile = b_tiles + min(chunk, (int)RESIDENT) * BK * BS;
        $multiply;
      }
      BARRIER();
      if (chunk + 1 < CHUNKS) {
        UNROLLED(i, A_EACH) a_next[i] = $rounded(a_next[i]);
#pragma unroll
        for (int i = 0; i < A_EACH; i += 4)
          PACK4($T, memory + (a_row + i / 4 * A_ROWS) * AS + a_deep, a_next + i);
        if (RESIDENT < CHUNKS && chunk + 1 >= RESIDENT) {
          UNROLLED(i, B_EACH) PLACE(RESIDENT * BK + i * (THREADS / BN)) = b_next[i];
        }
      }
      BARRIER();
    }
    GLOBAL $T* c = $partials + ((u64)band * BM * $partial_width + $first_partial +
                                (product * SPLITS + split) * ACROSS * BN + column0);
    $store;
  }
}

//: kMultiply
// A thread has TM rows of four columns, and a warp few rows, so a small batch leaves warps idle.
if (top < rows) {
#pragma unroll 4
  for (int k = 0; k < BK; k += 4) {
    $T left[4], right[16];
    UNROLLED(j, 4) UNPACK4($T, right + 4 * j, b_tile + (k + j) * BS + across);
    UNROLLED(i, TM) {
      UNPACK4($T, left, memory + (top + i) * AS + k);
      UNROLLED(j, 16) sums[4 * i + j % 4] = fma(left[j / 4], right[j], sums[4 * i + j % 4]);
    }
  }
}

//: kStore
UNROLLED(i, TM) {
  if (top + i < rows) WRITE4($T, c + ((top + i) * $partial_width + across), sums + 4 * i);
}

//: kMultiplyTf32
// A warp has 32 rows and a quarter of the columns, in the fragments of PTX's mma.m16n8k8.
if (THREAD / 128 * 32 < rows) {
  LOCAL const f32* left = memory + (THREAD / 128 * 32 + THREAD % 32 / 4) * AS + THREAD % 4;
  LOCAL const f32* right = b_tile + THREAD % 4 * BS + THREAD / 32 % 4 * (BN / 4) + THREAD % 32 / 4;
#pragma unroll
  for (int k = 0; k < BK; k += 8) {
    UNROLLED(i, TM) {
      LOCAL const f32 *x = left + i % 2 * 16 * AS + k, *y = right + k * BS + i / 2 * 8;
      multiply_tf32(sums + 4 * i, x[0], x[8 * AS], x[4], x[8 * AS + 4], y[0], y[4 * BS]);
    }
  }
}

//: kStoreTf32
#pragma unroll
for (int i = 0; i < 4 * TM; i += 2) {
  const u32 y = THREAD / 128 * 32 + THREAD % 32 / 4 + i / 4 % 2 * 16 + i % 4 * 4;
  const u32 x = THREAD / 32 % 4 * (BN / 4) + THREAD % 4 * 2 + i / 8 * 8;
  if (y < rows) *(float2*)(c + (y * $partial_width + x)) = make_float2(sums[i], sums[i + 1]);
}
