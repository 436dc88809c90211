// A strided matrix in $buffer as a factor of a tiled product.

//: kLoads
const idx stride_$name = $stride;
GLOBAL const $T* $name =
    $buffer + ($offset + batch * $batch +
               ($along_depth ? $origin * stride_$name + first : first * stride_$name + $origin));
#define LOAD_$name(to, is_inside, wide, deep)      \
  READ_RUN(RUN_$name, $T, $widen, to, (is_inside), \
           $name + ($along_depth ? wide * stride_$name + deep : deep * stride_$name + wide))
#define NEXT_$name(by) $name += $along_depth ? (by) : (by)*stride_$name;

//: kPlaces
const f32* const $name = $buffer + $offset;
const auto wide_$name = [&](idx batch, idx i) { return Place{batch * $batch + i * $wide_stride}; };
const auto deep_$name = [&](idx i) { return Place{i * $deep_stride}; };
const auto holds_$name = [](const Place&, const Place&) { return true; };
