// GEMV: a few vectors $a times a matrix $b. Square tiles would be mostly padding, and the time is
// that of reading the matrix once, so this is a reduction that keeps a sum for each vector.

// A column has some lanes, which share its depth. Neighbouring threads read neighbouring elements.
enum { FEW = $FEW, THREADS = $threads };
const u32 lanes = $lanes, lines = $lines, lane_shift = $lane_shift, line_shift = $line_shift;
const u32 lane = (THREAD >> lane_shift) & (lanes - 1), line = (THREAD >> line_shift) & (lines - 1);
const idx few = $few, wide = $wide, index = block;
const idx piece = $by_across, matrix = $by_splits, split = piece - matrix * $splits;
const idx column0 = (index - piece * $across) * lines, column = column0 + line;
const idx first = split * $split_depth,
          last = column < wide ? min($depth, first + $split_depth) : 0;
const idx a_row = $a_row, a_deep = $a_deep, b_deep = $b_deep;
GLOBAL const $T* a = $a + ($a_offset + matrix * $a_batch);
GLOBAL const $T* b = $b + ($b_offset + matrix * $b_batch + column * $b_wide);
$T sums[FEW];
UNROLLED(i, FEW) sums[i] = 0;
for (idx k = first + lane; k < last; k += 4 * lanes) {
  // All loads are asked for before any is waited for.
  $T large[4], small[4 * FEW];
  UNROLLED(j, 4) {
    const idx deep = k + j * lanes;
    large[j] = deep < last ? b[deep * b_deep] : 0;
    UNROLLED(i, FEW) small[j * FEW + i] = deep < last && i < few ? a[i * a_row + deep * a_deep] : 0;
  }
  UNROLLED(i, 4 * FEW) sums[i % FEW] = fma(small[i], large[i / FEW], sums[i % FEW]);
}
LOCAL $T* totals = (LOCAL $T*)shared;
UNROLLED(i, FEW) totals[i * THREADS + THREAD] = sums[i];
for (u32 left = lanes; left > 4; left /= 4) {
  BARRIER();
  const u32 apart = left / 4 << lane_shift;
  if (lane < left / 4) {
    UNROLLED(i, FEW) {
      LOCAL $T* mine = totals + i * THREADS + THREAD;
      mine[0] = (mine[0] + mine[apart]) + (mine[2 * apart] + mine[3 * apart]);
    }
  }
}
BARRIER();
for (u32 e = THREAD; e < few * lines; e += THREADS) {
  const u32 row = e >> $lines_shift, own = e & (lines - 1);
  $T total = 0;
  for (u32 j = 0; j < $last_lanes; ++j)
    total += totals[row * THREADS + (own << line_shift) + (j << lane_shift)];
  const idx at =
      (split * $batch + matrix) * few * wide + row * $c_row + (column0 + own) * $c_column;
  if (column0 + own < wide) $epilogue;
}
