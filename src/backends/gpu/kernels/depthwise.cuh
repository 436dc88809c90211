// A depthwise convolution, or its gradient for the input. A block has the weights of a run of
// channels in shared memory, and each thread sums one patch.

enum { THREADS = $threads, TAPS = $taps, PITCH = $pitch };
enum { TAP_COLUMNS = $tap_columns, PIECES = $pieces, PIECE = $piece };
GLOBAL const $T* source = $source;
LOCAL f32* weights = (LOCAL f32*)shared;
const idx thread = THREAD, number = block, lanes = $lanes, slots = $slots;
const idx slot = $by_lanes, lane = thread - slot * lanes;
const idx group = $by_runs, run = (number - group * $runs) * lanes * WIDTH;
const idx channel = run + lane * WIDTH, patch = group * slots + slot;
for (u32 i = THREAD; i < min(lanes * WIDTH, channels - run) * TAPS; i += THREADS)
  weights[i % TAPS * PITCH + i / TAPS] = $widen($filter[run * TAPS + i]);
BARRIER();
if (slot < slots && channel < channels && patch < $patches) {
  $position;
  f32 sums[PLACES * WIDTH], element[WIDTH], weight[WIDTH];
  UNROLLED(i, PLACES * WIDTH) sums[i] = 0;
#define ADD(place, tap, j) \
  sums[place * WIDTH + j] = fma(element[j], weight[j], sums[place * WIDTH + j]);
#define JOIN(place, tap)                     \
  if (tap < $sure_taps || tap < taps_left) { \
    LOAD_SHARED(weight, own + tap * PITCH)   \
    EACH(ADD, place, tap)                    \
  }
    // A large window takes a round for each piece of each row of taps, which keeps the code short.
    // A row's last piece may have fewer taps.
#pragma unroll 1
  for (u32 turn = 0; turn < $rounds; ++turn) {
    const u32 tap_row = turn / PIECES, piece = turn % PIECES;
    const u32 taps_left = TAP_COLUMNS - piece * PIECE;
    const idx row = origin_row + (idx)tap_row * $row_step;
    if (row % $row_divisor != 0) continue;
    const idx top = row / $row_divisor, left = origin_column + (idx)piece * $piece_step;
    const idx corner = CORNER;
    LOCAL const f32* own = weights + (tap_row * TAP_COLUMNS + piece * PIECE) * PITCH + lane * WIDTH;
    $products;
  }
  // The sums move down, so that they stay in registers even if this loop is not unrolled.
#pragma unroll $unrolled
  for (u32 place = 0; place < PLACES; ++place) {
    if (IS_INSIDE(place)) {
      const idx at = POSITION_OF(place);
      const f32 total = sums[0], *four_totals = sums;
      $epilogue;
    }
    UNROLLED(i, (PLACES - 1) * WIDTH) sums[i] = sums[i + WIDTH];
  }
}
