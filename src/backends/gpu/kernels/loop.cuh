// Element-wise work.

//: kPlain
// Each thread does $body for $width of the $size positions.
const idx at = ((idx)block * $threads + THREAD) * $width;
if (at < $size) $body;

//: kTransposing
// The positions are (outer, $height, $between, $width), and a block takes a square of the second
// and the last. What lies along the second is read that way, and turned in shared memory.
enum { SIDE = $side, ROWS = $threads / SIDE };
const idx index = block, band = $by_across, layer = $by_down, outer = $by_between;
const idx top = (band - layer * $down) * SIDE, left = (index - band * $across) * SIDE;
const idx pitch = $between * $width,
          origin = outer * $height * pitch + (layer - outer * $between) * $width;
$squares;
UNROLLED(turn, SIDE / ROWS) {
  const u32 y = THREAD % SIDE, x = turn * ROWS + THREAD / SIDE;
  const idx at = origin + min(top + y, $height - 1) * pitch + min(left + x, $width - 1);
  $staging;
}
BARRIER();
#pragma unroll $unrolled
for (u32 turn = 0; turn < SIDE / ROWS; ++turn) {
  const u32 x = THREAD % SIDE, y = turn * ROWS + THREAD / SIDE;
  const idx at = origin + (top + y) * pitch + left + x;
  if (top + y < $height && left + x < $width) $body;
}

//: kStage
{
  $T value;
  $load;
  $square[y * (SIDE + 1) + x] = value;
}
