// The row template, a persistent RNN: one block takes one row through all its steps, in one launch.
//
// A step alternates between products and the cell, with a barrier after each. In a product, every
// thread multiplies a slice of a vector in shared memory by its own tile of the matrix, which stays
// on the chip. In the cell, one thread for each unit adds up the slices, does its arithmetic, and
// writes the next vector. The end of one step and the start of the next lie between the same
// barriers.
//
// The cell touches only shared memory. While it runs, threads that would be idle store what the
// last step made and load what the next ones need, so no step waits for device memory.

//: kSweep
enum { THREADS = $threads, INPUTS = $inputs };
enum { VALUES = INPUTS + $outputs, FIRST_MOVER = $first_mover };
const u64 row = block;
const u32 unit = THREAD;
$list_steps;
LOCAL $T* memory = (LOCAL $T*)shared;
// Two iterations' values are staged, so that one is moved while the other is used.
#define STAGED(iteration, i) memory[((iteration) % 2 * VALUES + (i)) * H + unit]
// An iteration past the end repeats the last step's place, so that it can be fetched all the same.
#define NTH(iteration) \
  order[$backward ? live - 1 - min((u32)(iteration), live - 1) : min((u32)(iteration), live - 1)]
$T fetched[INPUTS + 1];
u32 to_store = 0, to_fetch = 0, to_prefetch = 0, later = steps;
$load_weights;
if (THREAD - FIRST_MOVER < H && live > 0) {
  const u32 unit = THREAD - FIRST_MOVER;
  const u32 first[4] = {NTH(0), NTH(1), NTH(2), NTH(3)};
#pragma unroll
  for (u32 iteration = 0; iteration < 3; ++iteration) {
    const u32 nth = first[iteration];
    $fetch;
    if (iteration < 2) {
      $stage;
    }
  }
  to_fetch = to_prefetch = first[3];
}
BARRIER();
if (unit < H) {
  const u32 iteration = 0;
  $load_row;
  if (live > 0) {
    $read_upcoming;
    $start_step;
  } else {
    $store_states;
  }
}
BARRIER();

for (u32 done = 0; done < live; ++done) {
  $products;
  if (unit < H) {
    const u32 iteration = done + 1;
    $read_upcoming;
    $finish_step;
    $start_step;
    if (iteration == live) {
      $store_states;
    }
  }
  if (THREAD - FIRST_MOVER < H) {
    const u32 unit = THREAD - FIRST_MOVER, iteration = done;
    $stage;
    u32 nth = to_store;
    if (done > 0) {
      $store;
    }
    nth = to_prefetch;
    $prefetch;
    nth = to_fetch;
    $fetch;
    to_store = NTH(done);
    to_fetch = NTH(done + 4);
    to_prefetch = NTH(done + 8);
  }
  BARRIER();
}
if (THREAD - FIRST_MOVER < H && live > 0) {
  const u32 unit = THREAD - FIRST_MOVER, nth = to_store, iteration = live;
  $store;
}
BARRIER();
$fill;
#undef STAGED
#undef NTH

//: kRowTile
// The next two start with this, as their $tile.
enum { DEPTH = $depth, WIDTH = $width, COLUMNS = $columns, GROUPS = $groups, SLICES = $slices };
enum { ROWS = $rows, IN_REGISTERS = $in_registers };
enum { ON_CHIP = $on_chip, ALL_SLICES = $products * SLICES };
const u32 group = THREAD % GROUPS, slice = min(THREAD / GROUPS, (u32)ALL_SLICES - 1),
          top = slice % SLICES * ROWS;
LOCAL $T* vector = memory + $vector;
LOCAL $T* cached = memory + $cached + 4 * THREAD;
GLOBAL const $T* matrix =
    $matrix + ($offset + slice / SLICES * $product_stride + top * $row_stride + group);
#define WEIGHT(r, c)                                                                        \
  ($is_sum                                           ? 1                                    \
   : top + (r) < DEPTH && group + (c)*GROUPS < WIDTH ? matrix[(r)*$row_stride + (c)*GROUPS] \
                                                     : 0)
#define CACHED(r, c) (cached + (((r)-IN_REGISTERS) * COLUMNS + 4 * (c)) * THREADS)

//: kRowLoadWeights
$T $weights[$count + 1];
{
  $tile;
  for (u32 i = THREAD; i < ALL_SLICES * ROWS; i += THREADS) vector[i] = 0;
  UNROLLED(i, IN_REGISTERS * COLUMNS) $weights[i] = WEIGHT(i / COLUMNS, i % COLUMNS);
#pragma unroll 1
  for (int r = IN_REGISTERS; r < ON_CHIP; r += 4) {
    for (int i = 0; i < 4 * COLUMNS; ++i) CACHED(r, i / 4)[i % 4] = WEIGHT(r + i % 4, i / 4);
  }
#undef WEIGHT
#undef CACHED
}

//: kRowProduct
{
  $tile;
  $T sums[COLUMNS], piece[4];
  UNROLLED(c, COLUMNS) sums[c] = 0;
#pragma unroll
  for (int r = 0; r < IN_REGISTERS; r += 4) {
    UNPACK4($T, piece, vector + slice * ROWS + r);
    UNROLLED(i, 4 * COLUMNS) {
      sums[i % COLUMNS] = fma(piece[i / COLUMNS], $weights[r * COLUMNS + i], sums[i % COLUMNS]);
    }
  }
#pragma unroll
  for (int r = IN_REGISTERS; r < ON_CHIP; r += 4) {
    UNPACK4($T, piece, vector + slice * ROWS + r);
    UNROLLED(c, COLUMNS) {
      $T column[4];
      UNPACK4($T, column, CACHED(r, c));
      UNROLLED(i, 4) sums[c] = fma(piece[i], column[i], sums[c]);
    }
  }
#pragma unroll 1
  for (int r = ON_CHIP; r < ROWS; r += 4) {
    UNPACK4($T, piece, vector + slice * ROWS + r);
    UNROLLED(i, 4 * COLUMNS) {
      const $T weight = WEIGHT(r + i / COLUMNS, i % COLUMNS);
      sums[i % COLUMNS] = fma(piece[i / COLUMNS], weight, sums[i % COLUMNS]);
    }
  }
  // Threads left over write slices that nobody reads, which is quicker than a branch.
  UNROLLED(c, COLUMNS)
    memory[$partial + (THREAD / GROUPS * COLUMNS + c) * GROUPS + group] = sums[c];
#undef WEIGHT
#undef CACHED
}
BARRIER();
