// After lanes.cuh, each lane combines the values that $input yields along a chunk of its line. A
// tree in shared memory joins the lanes, and $epilogue takes the total.

//: kReduce
const idx first = (chunk - outer * $chunks) * $chunk_length;
const idx last = live ? min(length, first + $chunk_length) : 0;
$T total = $identity, value;
#pragma unroll $unrolled
for (idx i = first + lane; i < last; i += lanes) {
  const idx at = origin + i * inner;
  $input;
  total = $combine;
}
for (u32 apart = lanes / 2; apart > 0; apart /= 2) {
  if (lane >= apart && lane < 2 * apart) totals[THREAD] = total;
  BARRIER();
  if (lane < apart) {
    value = totals[THREAD + (apart << lane_shift)];
    total = $combine;
  }
}
if (live && lane == 0) {
  const idx at = line;
  $epilogue;
}

//: kReduceFours
// The same, where each element of a line is four: of WIDE lines side by side, or with WIDE of 1, in
// a row.
enum { WIDE = $wide };
const idx first = (chunk - outer * $chunks) * $chunk_length;
const idx last = live ? min(length, first + $chunk_length) : 0;
$T sums[4], values[4];
#define COMBINE(j, other)                    \
  {                                          \
    const $T total = sums[j], value = other; \
    sums[j] = $combine;                      \
  }
UNROLLED(j, 4) sums[j] = $identity;
#pragma unroll $unrolled
for (idx i = first + lane; i < last; i += lanes) {
  const idx at = 4 * (origin + i * inner);
  $input;
  UNROLLED(j, 4) COMBINE(j, values[j]);
}
#pragma unroll
for (int j = WIDE; j < 4; ++j) COMBINE(0, sums[j]);
for (u32 apart = lanes / 2; apart > 0; apart /= 2) {
  UNROLLED(j, WIDE)
    if (lane >= apart && lane < 2 * apart) totals[j * $threads + THREAD] = sums[j];
  BARRIER();
  UNROLLED(j, WIDE)
    if (lane < apart) COMBINE(j, totals[j * $threads + THREAD + (apart << lane_shift)]);
}
#undef COMBINE
UNROLLED(j, WIDE)
  if (live && lane == 0) {
    const idx at = line * WIDE + j;
    const $T total = sums[j];
    $epilogue;
  }
