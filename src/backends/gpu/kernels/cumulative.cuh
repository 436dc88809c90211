// After lanes.cuh, scans a chunk of each line of $in into $out, from its value in $starts. Unless
// $scans, it only writes the chunk's total to $sums.

// A tile passes through shared memory, so that neighbouring threads move neighbouring elements.
// Each lane totals its stretch of it, the lanes scan their totals as Hillis and Steele do, and each
// goes over its stretch again.
const u32 stretch = $stretch, span = lanes * stretch, own = lane * stretch;
LOCAL $T* totals = (LOCAL $T*)shared;
LOCAL $E* tile =
    (LOCAL $E*)(totals + $threads) + ((THREAD >> $line_shift) & (lines - 1)) * (span | 1);
const idx piece = chunk - outer * $chunks;
$T carry = $identity, total, value;
if ($has_starts && live && piece > 0) carry = $starts[line - inner];
for (u32 t = 0; t < $tiles; ++t) {
  const idx first = (piece * $tiles + t) * span;
  const u32 size = live && first < length ? (u32)min((idx)span, length - first) : 0;
#pragma unroll
  for (u32 j = 0; j < $most_stretch; ++j) {
    const u32 i = lane + j * lanes;
    if (i < size) tile[i] = $in[origin + (first + i) * inner];
  }
  BARRIER();
  const u32 end = min(size, own + stretch);
  total = $identity;
  for (u32 i = own; i < end; ++i) {
    value = tile[i];
    total = $combine;
  }
  totals[THREAD] = total;
  BARRIER();
  for (u32 apart = 1; apart < lanes; apart *= 2) {
    // As a `?:` of bytes, this and the next crash Mesa 22.3's llvmpipe.
    value = $identity;
    if (lane >= apart) value = totals[THREAD - (apart << lane_shift)];
    total = $combine;
    BARRIER();
    totals[THREAD] = total;
    BARRIER();
  }
  total = carry;
  value = $identity;
  if (lane > 0) value = totals[THREAD - (1u << lane_shift)];
  total = $combine;
  for (u32 i = own; $scans && i < end; ++i) {
    value = tile[i];
    total = $combine;
    tile[i] = ($E)total;
  }
  total = carry;
  value = totals[THREAD + ((lanes - 1 - lane) << lane_shift)];
  carry = $combine;
  BARRIER();
#pragma unroll
  for (u32 j = 0; j < $most_stretch; ++j) {
    const u32 i = lane + j * lanes;
    if ($scans && i < size) $out[origin + (first + i) * inner] = tile[i];
  }
}
if (!$scans && live && lane == 0) $sums[line] = carry;
