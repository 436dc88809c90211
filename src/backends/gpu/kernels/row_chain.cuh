// A chain by rows: some lanes of a block take one row through all of its tasks, so that what they
// read again comes from the cache.

//: kStart
const u32 lanes = $lanes, lane = THREAD & (lanes - 1);
const idx row = (idx)block * $lines + (THREAD >> $lane_shift);
const bool live = row < $rows;

//: kLoop
// $body takes $quarters positions at a time.
{
  const idx width = $width, end = live ? width : 0;
#pragma unroll $unrolled
  for (idx i = $quarters * lane; i < end; i += $quarters * lanes) {
    const idx at = row * width + i;
    $body;
  }
}

//: kReduce
// After a kLoop whose body adds to `sums`, eight lanes each take in an eighth of them, and then one
// takes in those.
{
  $T sums[$quarters];
  UNROLLED(j, $quarters) sums[j] = $identity;
  $loop;
  LOCAL $T* totals = (LOCAL $T*)shared + THREAD;
  $T total = sums[0], value;
  UNROLLED(j, $quarters - 1) {
    value = sums[j + 1];
    total = $combine;
  }
  *totals = total;
  BARRIER();
  if (lane < 8) {
    for (u32 other = 8; other < lanes; other += 8) {
      value = totals[other];
      total = $combine;
    }
    *totals = total;
  }
  BARRIER();
  if (live && lane == 0) {
    for (u32 other = 1; other < min(lanes, 8u); ++other) {
      value = totals[other];
      total = $combine;
    }
    const idx at = row;
    $epilogue;
  }
}
