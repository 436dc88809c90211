// A strided matrix in $buffer as a factor of tiled_product.cuh.

const idx stride_$name = $stride;
GLOBAL const $T* $name =
    $buffer + ($offset + batch * $batch +
               ($along_depth ? $origin * stride_$name + first : first * stride_$name + $origin));
#define LOAD_$name(to, is_inside, wide, deep)                                                      \
  to = is_inside                                                                                   \
           ? $widen($name[$along_depth ? wide * stride_$name + deep : deep * stride_$name + wide]) \
           : 0;
#define NEXT_$name $name += $along_depth ? BK : BK * stride_$name;
