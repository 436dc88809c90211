// How reduce.cuh and cumulative.cuh start: with $lanes threads for each of a block's $lines.

// Names the thread's `lane` and its `line` of (outer, chunks, inner).
const u32 lanes = $lanes, lane_shift = $lane_shift, lines = $lines;
const u32 lane = (THREAD >> lane_shift) & (lanes - 1);
const idx line = (idx)block * lines + ((THREAD >> $line_shift) & (lines - 1));
const bool live = line < $count;
const idx length = $length, inner = $inner;
const idx chunk = $by_inner, outer = $by_chunks;
const idx origin = outer * length * inner + (line - chunk * inner);
