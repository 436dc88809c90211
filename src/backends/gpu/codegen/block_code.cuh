// A graph's tasks as statements for one block of $threads. A reduction or a scan goes along the
// middle axis of (outer, $length, $inner).

//: kEach
// Tasks of a stage start on different warps, so that small ones run side by side.
#pragma unroll 1
for (idx at = (THREAD + $rotation) % $threads; at < $size; at += $threads) $body;

//: kOnce
// Out of a loop, a compiler may lift a load to where every thread does it.
{
  const idx at = (THREAD + $rotation) % $threads;
  if (at < $size) $body;
}

//: kSerialReduce
{
  const idx origin = at / $inner * ($length * $inner) + at % $inner;
  $T total = $identity, value;
#pragma unroll 4
  for (idx i = 0; i < $length; ++i) {
    const idx at = origin + i * $inner;
    $input;
    total = $combine;
  }
  $epilogue;
}

//: kSharedReduce
// There are threads enough for every line at once.
{
  const u32 thread = (THREAD + $rotation) % $threads, lane = thread % $lanes,
            line = thread / $lanes;
  const idx origin = line / $inner * ($length * $inner) + line % $inner;
  $T total = $identity, value;
#pragma unroll 4
  for (idx i = lane; i < (line < $lines ? $length : 0); i += $lanes) {
    const idx at = origin + i * $inner;
    $input;
    total = $combine;
  }
  LOCAL $T* totals = (LOCAL $T*)shared_pool;
#if SHUFFLES > 1
  if ($lanes > SHUFFLES) {
    totals[thread] = total;
    BARRIER();
    for (u32 i = SHUFFLES; i < $lanes && lane < SHUFFLES; i += SHUFFLES) {
      value = totals[thread + i];
      total = $combine;
    }
    BARRIER();
  }
  if (thread / SHUFFLES * SHUFFLES < $lines * $lanes) {
#pragma unroll
    for (u32 apart = min($lanes, SHUFFLES) / 2; apart > 0; apart /= 2) {
      SHUFFLE_XOR($T, value, total, apart);
      total = $combine;
    }
  }
#else
  for (u32 apart = $lanes / 2; apart > 0; apart /= 2) {
    if (lane >= apart && lane < 2 * apart) totals[thread] = total;
    BARRIER();
    if (lane < apart) {
      value = totals[thread + apart];
      total = $combine;
    }
  }
  BARRIER();
#endif
  if (lane == 0 && line < $lines) {
    const idx at = line;
    $epilogue;
  }
}

//: kCumulative
{
  const idx origin = at / $inner * ($length * $inner) + at % $inner;
  $T total = $identity, value;
  for (idx i = origin; i < origin + $length * $inner; i += $inner) {
    value = $in[i];
    $out[i] = total = $combine;
  }
}

//: kSegment
{
  $T total = $identity, value;
  for (idx i = 0; i < $count; ++i) {
    value = $values[i * $width + at % $width];
    if ($indices[i] == at / $width) total = $combine;
  }
  $epilogue;
}
