// The patches of the image $x as a factor of a tiled product: an implicit GEMM.

//: kPatches
// What depends only on a row, or only on a column, is kept apart, so that the compiler can share it
// among a thread's loads and move it out of the loop. Positions before an axis wrap to huge ones.
#define NEXT_$name(by)
#define LOAD_$name(to, is_inside, wide, deep)                                             \
  {                                                                                       \
    idx r = $row, t = $column, rest, by_row = batch * $channels, by_column = t;           \
    t = $by_channels;                                                                     \
    by_column -= t * $channels;                                                           \
    bool is_read = is_inside;                                                             \
    $axes;                                                                                \
    READ_RUN(RUN_$name, $T, $widen, to, is_read, $x + (by_row + r * $image + by_column)); \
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

//: kPlaces
// A row is a place of an image, and a column a channel of a tap.
const f32* const $name = $x;
const auto row_$name = [&](idx i) {
  Place place{};
  $row_axes;
  place.at += i * $image;
  return place;
};
const auto column_$name = [&](idx column) {
  idx i = $by_channels;
  Place place{column - i * $channels};
  $column_axes;
  return place;
};
const auto wide_$name = [&](idx batch, idx i) {
  Place place = $is_by_rows ? row_$name(i) : column_$name(i);
  place.at += batch * $channels;
  return place;
};
const auto deep_$name = [&](idx i) { return $is_by_rows ? column_$name(i) : row_$name(i); };
const auto holds_$name = [&](const Place& wide, const Place& deep) { return $holds; };

//: kPlaceAxis
// Takes the digit for one spatial axis off `i`.
{
  const idx rest = $quotient;
  place.corner[$axis] = (i - rest * $count) * $step - $padding;
  place.at += place.corner[$axis] * $pitch;
  i = rest;
}
