// The patches of the image $x as a factor of tiled_product.cuh: an implicit GEMM.

//: kPatches
// What depends only on a row, or only on a column, is kept apart, so that the compiler can share it
// among a thread's loads and move it out of the loop. Positions before an axis wrap to huge ones.
#define NEXT_$name
#define LOAD_$name(to, is_inside, wide, deep)                                   \
  {                                                                             \
    idx r = $row, t = $column, rest, by_row = batch * $channels, by_column = t; \
    t = $by_channels;                                                           \
    by_column -= t * $channels;                                                 \
    bool is_read = is_inside;                                                   \
    $axes;                                                                      \
    to = is_read ? $widen($x[by_row + r * $image + by_column]) : 0;             \
  }

//: kPatchAxis
// One spatial axis of a patch.
{
  rest = $by_places;
  const idx corner = (r - rest * $places) * $stride - $padding;
  r = rest;
  rest = $by_taps;
  const idx shift = (t - rest * $taps) * $dilation;
  t = rest;
  is_read &= corner + shift < $space;
  by_row += corner * $pitch;
  by_column += shift * $pitch;
}
