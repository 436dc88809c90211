// LU with partial pivoting of each $m by $n matrix $a, into $packed, $order and $parity.

// A block has one matrix, in shared memory if it fits. A few threads each search some rows for the
// pivot, and then all compare what they found. L's columns are divided by their pivots at the end.
typedef $T real;
enum { THREADS = $threads, WIDTH = $width, MOST_SEARCHERS = $most_searchers };
LOCAL real* sizes = (LOCAL real*)shared;
LOCAL u32* places = (LOCAL u32*)(sizes + MOST_SEARCHERS);
const u32 m = $m, n = $n, searchers = $searchers, x = THREAD % WIDTH, y = THREAD / WIDTH;
GLOBAL real* packed = $packed + (idx)block * m * n;
GLOBAL i64* order = $order + (idx)block * m;
const idx pitch = $pitch;
$space real* a = $memory;
for (u32 i = y; i < m; i += THREADS / WIDTH) {
  for (u32 j = x; j < n; j += WIDTH)
    a[i * pitch + j] = $a[$a_offset + block * $a_matrix + i * $a_row + j * $a_column];
  if (x == 0) order[i] = i;
}
BARRIER();
real parity = 1;
u32 k = 0;
do {
  real largest = -1;
  u32 best = k;
  if (THREAD < searchers) {
    const u32 each = (m - k + searchers - 1) / searchers, first = k + THREAD * each;
    for (u32 i = first; i < min(first + each, m); ++i) {
      const real size = fabs(a[i * pitch + k]);
      best = size > largest ? i : best;
      largest = size > largest ? size : largest;
    }
    sizes[THREAD] = largest;
    places[THREAD] = best;
  }
  BARRIER();
  largest = -1;
  best = k;
  for (u32 s = 0; s < searchers; ++s) {
    best = sizes[s] > largest ? places[s] : best;
    largest = sizes[s] > largest ? sizes[s] : largest;
  }
  parity = best == k ? parity : -parity;
  for (u32 j = THREAD; j < n; j += THREADS) {
    const real kept = a[k * pitch + j];
    a[k * pitch + j] = a[best * pitch + j];
    a[best * pitch + j] = kept;
  }
  if (THREAD == THREADS - 1) {
    const i64 kept = order[k];
    order[k] = order[best];
    order[best] = kept;
  }
  BARRIER();
  const real pivot = a[k * pitch + k] == 0 ? 1 : a[k * pitch + k];
  for (u32 i = k + 1 + y; i < m; i += THREADS / WIDTH) {
    const real multiplier = -a[i * pitch + k] / pivot;
    for (u32 j = k + 1 + x; j < n; j += WIDTH)
      a[i * pitch + j] = fma(multiplier, a[k * pitch + j], a[i * pitch + j]);
  }
  BARRIER();
} while (++k < n);
for (u32 i = y; i < m; i += THREADS / WIDTH) {
  for (u32 j = x; j < ($in_place ? min(i, n) : n); j += WIDTH) {
    const real pivot = a[j * pitch + j];
    packed[(idx)i * n + j] = j < i && pivot != 0 ? a[i * pitch + j] / pivot : a[i * pitch + j];
  }
}
if (THREAD == 0) $parity[block] = parity;
