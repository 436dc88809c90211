// A stable radix sort of rows of $length keys. A digit has one value for each thread of a block,
// and a block takes a tile of a row. $read gives the key and the position at `i` of `row`, and
// $write stores them at `to`.

//: kTile
enum { THREADS = $threads, ITEMS = $items, TILE = THREADS * ITEMS, GROUPS = THREADS / 32 };
const idx index = block, row = $by_tiles, tile = index - row * $tiles, length = $length;
const u32 live = (u32)min((idx)TILE, length - tile * TILE);
// Each group of 32 threads has a run of the tile.
const u32 lane = THREAD % 32, group = THREAD / 32, own = group * 32 * ITEMS + lane;
$K keys[ITEMS];
u32 positions[ITEMS];
UNROLLED(j, ITEMS) {
  // A read under a condition would wait for the one before it.
  const idx i = tile * TILE + min(own + 32 * j, live - 1);
  $K key;
  u32 position;
  $read;
  keys[j] = own + 32 * j < live ? key : ~($K)0, positions[j] = position;
}
#define DIGIT(j) ((u32)(keys[j] >> shift) & (THREADS - 1))

//: kCount
// Counts each digit in the tile.
const u32 shift = $shift;
LOCAL u32* counts = (LOCAL u32*)shared;
counts[THREAD] = 0;
BARRIER();
UNROLLED(j, ITEMS)
  if (own + 32 * j < live) atomic_inc(counts + DIGIT(j));
BARRIER();
$counts[index * THREADS + THREAD] = counts[THREAD];
#undef DIGIT

//: kMove
// Sorts the tile in shared memory by the digits from bit $shift to bit $end, so that its keys are
// then written in runs. With $counted tiles in its row, it takes one digit, and a key goes after
// all smaller digits and after its own in earlier tiles. With none, it gives its greatest $kept.
LOCAL u32* starts = (LOCAL u32*)shared;
LOCAL u32* sixteens = starts + THREADS;
LOCAL u32* counts = sixteens + 32;
LOCAL u32* holders = counts + GROUPS * THREADS;
u32 in_row = 0, earlier = 0;
GLOBAL const u32* of_tiles = $counts + (row * $counted * THREADS + THREAD);
if ($is_scanned) {
  in_row = of_tiles[($counted - 1) * THREADS];
  earlier = tile > 0 ? of_tiles[(tile - 1) * THREADS] : 0;
} else {
#pragma unroll 8
  for (u32 other = 0; other < $counted; ++other) {
    in_row += of_tiles[other * THREADS];
    earlier += other < tile ? of_tiles[other * THREADS] : 0;
  }
}
for (u32 shift = $shift; shift < $end; shift += $digit_bits) {
  UNROLLED(i, 3 * GROUPS) counts[i * THREADS + THREAD] = 0;
  BARRIER();
  // A digit has a bit for each thread of a group, which ranks those that hold it in this round.
  u32 slots[ITEMS];
  UNROLLED(j, ITEMS) {
    const u32 at = group * THREADS + DIGIT(j);
    LOCAL u32* holder = holders + j % 2 * GROUPS * THREADS + at;
    atomic_or(holder, 1u << lane);
    BARRIER();
    const u32 peers = *holder, before = peers & ((1u << lane) - 1);
    slots[j] = counts[at] + popcount(before);
    BARRIER();
    if (before == 0) counts[at] = slots[j] + popcount(peers), *holder = 0;
  }
  BARRIER();
  // The smaller digits in the tile and in the row, by sixteens and then one by one.
  u32 in_tile = 0, first = 0, place = 0;
  UNROLLED(g, GROUPS) in_tile += counts[g * THREADS + THREAD];
  holders[THREAD] = in_tile, holders[THREADS + THREAD] = in_row;
  BARRIER();
  for (u32 digit = THREAD / 16 * 16; digit < THREAD; ++digit)
    first += holders[digit], place += holders[THREADS + digit];
  if (THREAD % 16 == 15)
    sixteens[THREAD / 16] = first + in_tile, sixteens[16 + THREAD / 16] = place + in_row;
  BARRIER();
  for (u32 i = 0; i < THREAD / 16; ++i) first += sixteens[i], place += sixteens[16 + i];
  starts[THREAD] = place + earlier - first;
  UNROLLED(g, GROUPS) {
    const u32 count = counts[g * THREADS + THREAD];
    counts[g * THREADS + THREAD] = first;
    first += count;
  }
  BARRIER();
  UNROLLED(j, ITEMS) slots[j] += counts[group * THREADS + DIGIT(j)];
  BARRIER();
  UNROLLED(j, ITEMS) ((LOCAL $K*)counts)[slots[j]] = keys[j];
  BARRIER();
  UNROLLED(j, ITEMS) keys[j] = ((LOCAL $K*)counts)[own + 32 * j];
  BARRIER();
  UNROLLED(j, ITEMS) counts[slots[j]] = positions[j];
  BARRIER();
  UNROLLED(j, ITEMS) positions[j] = counts[own + 32 * j];
  BARRIER();
}
const u32 shift = $shift, dropped = live - min(live, $kept);
UNROLLED(j, ITEMS) {
  const u32 i = own + 32 * j, position = positions[j];
  const u32 to = $counted > 0 ? starts[DIGIT(j)] + i : (u32)tile * $kept + i - dropped;
  const $K key = keys[j];
  if (i >= dropped && i < live) $write;
}
#undef DIGIT

//: kRank
// In a short row, each key counts those that go before it.
const idx at = (idx)block * $threads + THREAD, length = $length, row = $by_length;
if (at < $size) {
  idx i = at - row * length;
  $K key;
  u32 position, to = 0;
  $read;
  const $K own_key = key;
  const u32 own = position;
#pragma unroll 4
  for (i = 0; i < length; ++i) {
    $read;
    to += key < own_key || (key == own_key && position < own);
  }
  key = own_key, position = own;
  $write;
}
