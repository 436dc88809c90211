// Combines the rows that have the same index. kElement's $body is kSearch, kRun or kTotal; the last
// two read the sorted $keys, and the $positions that they came from. Each $load is a kLoad.

//: kLoad
{
  const idx source = $source;
  {
    const idx row = source, at = row * width + column;
    $yield;
  }
}

//: kElement
// A thread for each element of a (rows, width) result.
const idx at = (idx)block * $threads + THREAD;
if (at < $size) {
  const idx width = $width, row = $by_width, column = at - row * width;
  $T total = $identity, value;
  $body;
  $epilogue;
}

//: kSearch
// With few indices, looking at all of them is quicker than sorting.
#pragma unroll 8
for (u32 i = 0; i < $count; ++i) {
  $load;
  if ($indices[i] == (i64)row) total = $combine;
}

//: kRun
if ($keys[row * $span] == $keys[(row + 1) * $span - 1]) {
#pragma unroll 8
  for (idx i = row * $fan; i < (row + 1) * $fan; ++i) {
    $load;
    total = $combine;
  }
}

//: kStart
// Where each row's indices start in the sorted order.
const u32 row = block * $threads + THREAD;
u32 first = 0;
for (u32 step = $top_step; step > 0; step /= 2) {
  if (first + step <= $count && $keys[first + step - 1] < row) first += step;
}
if (row <= $rows) $starts[row] = first;

//: kTotal
// At each level, the ends that fill no run are added, and the rest is left to the next.
u32 first = $starts[row], last = $starts[row + 1];
const u32 fan = $fan;
u32 head = last - first < fan ? last : (first + fan - 1) / fan * fan;
u32 tail = head == last ? last : last / fan * fan;
#pragma unroll 4
for (u32 j = first; j < last - (tail - head); ++j) {
  const u32 i = j < head ? j : j + (tail - head);
  $load;
  total = $combine;
}
if (head < tail) {
  first = head / fan, last = tail / fan;
  head = min(last, (first + fan - 1) / fan * fan), tail = max(head, last / fan * fan);
#pragma unroll 4
  for (u32 j = first; j < last - (tail - head); ++j) {
    value = $short_runs[(j < head ? j : j + (tail - head)) * width + column];
    total = $combine;
  }
#pragma unroll 4
  for (u32 i = head / fan; i < tail / fan; ++i) {
    value = $long_runs[i * width + column];
    total = $combine;
  }
}
