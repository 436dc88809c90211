// What the depthwise kernels share. Coordinates before an array wrap around, so one comparison
// checks both ends.

//: kDefinitions
enum { WIDTH = $width, COLUMNS = $columns, PLACES = $rows * COLUMNS };
const idx channels = $channels, place_rows = $place_rows, place_columns = $place_columns;
const idx source_rows = $source_rows, source_columns = $source_columns;
// Whether place i of the patch is inside its array, and the position of its first channel.
#define ROW_OF(i) (first_row + (i) / COLUMNS * $row_spacing)
#define COLUMN_OF(i) (first_column + (i) % COLUMNS * $column_spacing)
#define IS_INSIDE(i) (ROW_OF(i) < place_rows && COLUMN_OF(i) < place_columns)
#define POSITION_OF(i) \
  (((image * place_rows + ROW_OF(i)) * place_columns + COLUMN_OF(i)) * channels + channel)
// Reads into `element` what lies so far from `top` and `left` in the source, or the padding's zero.
#define CORNER (((image * source_rows + top) * source_columns + left) * channels + channel)
#define FETCH(down, across)                                                     \
  LOAD(element, top + (down) < source_rows && left + (across) < source_columns, \
       source + (corner + ((down)*source_columns + (across)) * channels))

//: kLoadFour
#define EACH(DO, a, b) DO(a, b, 0) DO(a, b, 1) DO(a, b, 2) DO(a, b, 3)
#define LOAD_SHARED(to, from) UNPACK4(f32, to, from)
#define LOAD(to, is_inside, from)                       \
  {                                                     \
    $Four four = {0, 0, 0, 0};                          \
    if (is_inside) four = *(GLOBAL const $Four*)(from); \
    (to)[0] = $widen(four.x), (to)[1] = $widen(four.y); \
    (to)[2] = $widen(four.z), (to)[3] = $widen(four.w); \
  }

//: kLoadOne
#define EACH(DO, a, b) DO(a, b, 0)
#define LOAD_SHARED(to, from) (to)[0] = *(from);
#define LOAD(to, is_inside, from) (to)[0] = $widen((is_inside) ? *(from) : ($T)0);

//: kAxis
// Takes the patch's number along one axis off `image`.
const idx past_$axis = $quotient, number_$axis = image - past_$axis * $patches;
const idx start_$axis = number_$axis / $spacing * ($spacing * $length) + number_$axis % $spacing;
const idx first_$axis = start_$axis - $shift, origin_$axis = start_$axis $scale + $origin;
image = past_$axis;

//: kEnd
// Other kernels may follow in the same source.
#undef ROW_OF
#undef COLUMN_OF
#undef IS_INSIDE
#undef POSITION_OF
#undef CORNER
#undef FETCH
#undef EACH
#undef LOAD_SHARED
#undef LOAD
#undef ADD
#undef JOIN
