// A chain by rows: some lanes of a block take one row through all of its tasks. What they need
// again comes from their registers, or else from the cache.

//: kStart
const u32 lanes = $lanes, lane = THREAD & (lanes - 1);
const idx row = (idx)block * $lines + (THREAD >> $lane_shift);
const bool live = row < $rows;

//: kLoop
// $body takes $quarters positions at a time.
{
  const idx end = live ? $width : 0;
#pragma unroll $unrolled
  for (idx column = $quarters * lane; column < end; column += $quarters * lanes) {
    const idx at = row * $width + column;
    $body;
  }
}

//: kShortLoop
UNROLLED(turn, $turns) {
  const idx column = 4 * (turn * lanes + lane), at = row * $width + column;
  if (live && column < $width) {
    $body;
  }
}

//: kOnce
// Where later tasks hold a result, every lane computes it.
if (live && ($is_held || lane == 0)) {
  const idx at = row, column = 0;
  $body;
}

//: kSums
// A reduction's loop adds to $sums. Eight lanes then each take in an eighth of those, and then all
// take in the eighths, with a barrier before each.
$T $sums[$quarters];
UNROLLED(j, $quarters) $sums[j] = $identity;
LOCAL $T* const $sums_of = (LOCAL $T*)((LOCAL u8*)shared + $offset) + (THREAD - lane);

//: kShare
{
  $T total = $sums[0];
  UNROLLED(j, $quarters - 1) {
    const $T value = $sums[j + 1];
    total = $combine;
  }
  $sums_of[lane] = $sums[0] = total;
}

//: kEighths
if (lane < 8) {
  $T total = $sums[0];
#pragma unroll 8
  for (u32 other = lane + 8; other < lanes; other += 8) {
    const $T value = $sums_of[other];
    total = $combine;
  }
  $sums_of[$eighths + lane] = total;
}

//: kTotal
$T total = $sums_of[$eighths];
UNROLLED(other, 7)
  if (other + 1 < lanes) {
    const $T value = $sums_of[$eighths + other + 1];
    total = $combine;
  }
