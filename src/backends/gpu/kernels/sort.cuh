// One pass of a stable radix sort of $count keys, by the digit at bit $shift. A digit has one value
// for each thread of a block, and a block takes a $stretch of the keys.

//: kCount
// Counts each digit in the block's stretch.
LOCAL u32* counts = (LOCAL u32*)shared;
counts[THREAD] = 0;
BARRIER();
const u32 first = block * $stretch, last = min($count, first + $stretch);
for (u32 i = first + THREAD; i < last; i += $threads) {
  atomic_inc(counts + (($key >> $shift) & ($threads - 1)));
}
BARRIER();
$counts[block * $threads + THREAD] = counts[THREAD];

//: kMove
// A key's place is after all smaller digits, and after its own digit in earlier blocks, rounds and
// threads. Each digit has a bit for each thread, which counts the earlier threads.
const u32 WORDS_EACH = $threads / 32;
LOCAL u32* next = (LOCAL u32*)shared;
LOCAL u32* holders = next + $threads;
u32 all = 0, place = 0;
#pragma unroll 8
for (u32 other = 0; other < $blocks; ++other) {
  const u32 count = $counts[other * $threads + THREAD];
  all += count;
  place += other < block ? count : 0;
}
next[THREAD] = all;
BARRIER();
// The smaller digits, by sixteens and then one by one.
all = 0;
for (u32 digit = THREAD / 16 * 16; digit < THREAD; ++digit) all += next[digit];
if (THREAD % 16 == 15) holders[THREAD / 16] = all + next[THREAD];
BARRIER();
place += all;
for (u32 group = 0; group < THREAD / 16; ++group) place += holders[group];
for (u32 start = 0; start < $stretch; start += $threads) {
  const u32 i = block * $stretch + start + THREAD;
  const bool live = i < $count;
  const u32 key = live ? $key : 0, position = live ? $position : 0;
  const u32 digit = (key >> $shift) & ($threads - 1);
  BARRIER();
  next[THREAD] = place;
  for (u32 w = 0; w < WORDS_EACH; ++w) holders[w * $threads + THREAD] = 0;
  BARRIER();
  if (live) atomic_or(holders + THREAD / 32 * $threads + digit, 1u << THREAD % 32);
  BARRIER();
  u32 to =
      next[digit] + popcount(holders[THREAD / 32 * $threads + digit] & ((1u << THREAD % 32) - 1));
  for (u32 w = 0; w < WORDS_EACH; ++w) {
    place += popcount(holders[w * $threads + THREAD]);
    if (w < THREAD / 32) to += popcount(holders[w * $threads + digit]);
  }
  if (live) {
    $keys[to] = key;
    $positions[to] = position;
  }
}
