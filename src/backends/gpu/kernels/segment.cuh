// Combines the rows of $values that have the same index. kElement's $body is kSearch, kRun or
// kTotal; the last two read the sorted $keys, and the $positions that they came from.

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
  value = $values[i * width + column];
  if ($indices[i] == (i64)row) total = $combine;
}

//: kRun
if ($keys[row * $span] == $keys[(row + 1) * $span - 1]) {
#pragma unroll 8
  for (idx i = row * $fan; i < (row + 1) * $fan; ++i) {
    value = $values[$source * width + column];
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
u32 first = $starts[row], last = $starts[row + 1];
#define ADD_RANGE(from, to, element)                        \
  _Pragma("unroll 4") for (u32 i = (from); i < (to); ++i) { \
    value = element;                                        \
    total = $combine;                                       \
  }
#define ADD_ENDS(element)                                                                          \
  {                                                                                                \
    const u32 head = min(last, (first + fan - 1) / fan * fan), tail = max(head, last / fan * fan); \
    ADD_RANGE(first, head, element);                                                               \
    ADD_RANGE(tail, last, element);                                                                \
    first = head / fan;                                                                            \
    last = tail / fan;                                                                             \
  }
const u32 fan = $fan;
if (last - first < fan) {
  ADD_RANGE(first, last, $values[$positions[i] * width + column]);
} else {
  ADD_ENDS($values[$positions[i] * width + column]);
  ADD_ENDS($short_runs[i * width + column]);
  ADD_RANGE(first, last, $long_runs[i * width + column]);
}
#undef ADD_RANGE
#undef ADD_ENDS
