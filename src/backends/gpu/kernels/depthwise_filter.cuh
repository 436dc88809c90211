// A depthwise convolution's gradient for its filter, over one chunk of the patches. A thread keeps
// a sum for each tap of one tile of the window. The threads of a slot have the same patches, and
// the slots' sums are added in order and written to $partials.

enum { THREADS = $threads, TAP_ROWS = $tap_rows, TAP_COLUMNS = $tap_columns };
enum { TILE_ROWS = $tile_rows, TILE_COLUMNS = $tile_columns, ACROSS = $across, TILES = $tiles };
enum { TAPS = TAP_ROWS * TAP_COLUMNS, SUMS = TILE_ROWS * TILE_COLUMNS * WIDTH };
GLOBAL const $T* source = $source;
LOCAL f32* totals = (LOCAL f32*)shared;
const idx thread = THREAD, number = block, lanes = $lanes, slots = $slots;
const idx team = $by_lanes, lane = thread - team * lanes, slot = team / TILES, tile = team % TILES;
const idx chunk = $by_runs, run = (number - chunk * $runs) * lanes * WIDTH;
const idx channel = run + lane * WIDTH, first = chunk * $chunk_length;
const idx last = slot < slots && channel < channels ? min($patches, first + $chunk_length) : 0;
f32 sums[SUMS];
UNROLLED(i, SUMS) sums[i] = 0;
// A place outside the array adds nothing, even where the input is infinite.
#define ADD(place, tap, j)                                                                        \
  sums[tap * WIDTH + j] = inside[place]                                                           \
                              ? fma(element[j], slopes[place * WIDTH + j], sums[tap * WIDTH + j]) \
                              : sums[tap * WIDTH + j];
#define JOIN(place, tap) EACH(ADD, place, tap)
#pragma unroll 1
for (idx patch = first + slot; patch < last; patch += slots) {
  $position;
  const idx top = origin_row + tile / ACROSS * (TILE_ROWS * $row_dilation);
  const idx left = origin_column + tile % ACROSS * (TILE_COLUMNS * $column_dilation);
  const idx corner = CORNER;
  f32 slopes[PLACES * WIDTH], element[WIDTH];
  bool inside[PLACES];
  UNROLLED(i, PLACES) {
    inside[i] = IS_INSIDE(i);
    LOAD(slopes + i * WIDTH, inside[i], $cotangent + POSITION_OF(i))
  }
  $products;
}
UNROLLED(i, SUMS) totals[i * (THREADS + 1) + THREAD] = sums[i];
BARRIER();
for (u32 i = THREAD; i < min(lanes * WIDTH, channels - run) * TAPS; i += THREADS) {
  const u32 own = i / TAPS, y = i % TAPS / TAP_COLUMNS, x = i % TAP_COLUMNS;
  const u32 sum = (y % TILE_ROWS * TILE_COLUMNS + x % TILE_COLUMNS) * WIDTH + own % WIDTH;
  const idx holder = (y / TILE_ROWS * ACROSS + x / TILE_COLUMNS) * lanes + own / WIDTH;
  f32 total = 0;
#pragma unroll 4
  for (idx s = 0; s < slots; ++s) total += totals[sum * (THREADS + 1) + holder + s * TILES * lanes];
  $partials[(chunk * channels + run) * TAPS + i] = total;
}
