// What a block does about one row's $mask: it lists the steps in `order`, unmasked ones first, and
// afterwards writes the outputs of the masked ones.

//: kListSteps
// `ranks` says how many unmasked steps come before each masked one.
GLOBAL const u8* mask = $mask + row * steps;
u32 live = 0;
{
  GLOBAL u32* ranks = order + steps;
  LOCAL u32* counts = (LOCAL u32*)shared;
  const u32 stretch = (steps + $threads - 1) / $threads;
  const u32 from = min(steps, THREAD * stretch), to = min(steps, from + stretch);
  u32 rank = 0;
#pragma unroll 4
  for (u32 nth = from; nth < to; ++nth) live += mask[STEP(nth)];
  counts[THREAD] = live;
  BARRIER();
// The earlier threads' steps, by sixteens and then one by one.
#pragma unroll 1
  for (u32 other = THREAD / 16 * 16; other < THREAD; ++other) rank += counts[other];
  if (THREAD % 16 == 15) counts[$threads + THREAD / 16] = rank + live;
  BARRIER();
  live = 0;
  for (u32 group = 0; group < $threads / 16; ++group) {
    if (group == THREAD / 16) rank += live;
    live += counts[$threads + group];
  }
#pragma unroll 1
  for (u32 nth = from; nth < to; ++nth) {
    const u32 place = mask[STEP(nth)] ? rank++ : live + nth - rank;
    order[place] = nth;
    ranks[place] = rank;
  }
  BARRIER();
}

//: kFill
for (u32 i = THREAD; i < (steps - live) * H; i += $threads) {
  const u32 place = live + i / H, unit = i % H, nth = order[place], rank = order[steps + place];
  const u32 before = order[max(rank, 1u) - 1];
  $fill;
}
