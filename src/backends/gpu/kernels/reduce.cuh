// After lanes.cuh, each lane combines values along a chunk of its line, for one or more reductions.
// A tree in shared memory joins the lanes of each, and its $epilogue takes the total.

//: kLines
// Each element of a line is QUARTERS positions: of WIDE lines side by side, or with WIDE of 1, in a
// row.
enum { QUARTERS = $quarters, WIDE = $wide };
const idx first = (chunk - outer * $chunks) * $chunk_length;
const idx last = live ? min(length, first + $chunk_length) : 0;
$starts;
#pragma unroll $unrolled
for (idx i = first + lane; i < last; i += lanes) {
  const idx at = QUARTERS * (origin + i * inner);
  $bodies;
}
$endings;

//: kStart
$T $sums[QUARTERS];
UNROLLED(j, QUARTERS) $sums[j] = $identity;

//: kAccumulate
{
  $T values[4], value;
  $input;
  UNROLLED(j, $quarters) {
    const $T total = $sums[j];
    if ($quarters > 1) value = values[j];
    $sums[j] = $combine;
  }
}

//: kEnding
{
  LOCAL $T* totals = (LOCAL $T*)shared;
#define COMBINE(j, other)                     \
  {                                           \
    const $T total = $sums[j], value = other; \
    $sums[j] = $combine;                      \
  }
#pragma unroll
  for (int j = WIDE; j < QUARTERS; ++j) COMBINE(0, $sums[j]);
  for (u32 apart = lanes / 2; apart > 0; apart /= 2) {
    UNROLLED(j, WIDE)
      if (lane >= apart && lane < 2 * apart) totals[j * $threads + THREAD] = $sums[j];
    BARRIER();
    UNROLLED(j, WIDE)
      if (lane < apart) COMBINE(j, totals[j * $threads + THREAD + (apart << lane_shift)]);
  }
#undef COMBINE
  UNROLLED(j, WIDE)
    if (live && lane == 0) {
      const idx at = line * WIDE + j;
      const $T total = $sums[j];
      $epilogue;
    }
}
