// The functions that ir/elementwise.def names, for one type $T. The operators are macros because as
// functions they compile to other machine code, and add to the time of every compilation.

//: kFloat
#define neg_$T(a) (-(a))
#define add_$T(a, b) ((a) + (b))
#define sub_$T(a, b) ((a) - (b))
#define mul_$T(a, b) ((a) * (b))
#define div_$T(a, b) ((a) / (b))
DEVICE $T abs_$T($T a) { return fabs(a); }
DEVICE $T rem_$T($T a, $T b) { return fmod(a, b); }
DEVICE $T pow_$T($T a, $T b) { return pow(a, b); }
DEVICE $T sigmoid_$T($T a) { return reciprocal_$T(1 + exp(-a)); }
// The methods of the rest are those of backends/cpu/isa.
DEVICE $T tanh_slope_$T($T x) {
  const $T e = exp(-2 * fabs(x));
  return 4 * e * reciprocal_$T((1 + e) * (1 + e));
}
DEVICE $T log1p_square_$T($T x) {
  const bool large = fabs(x) > 0x1p60f;
  return log1p(large ? fabs(x) : x * x) * (large ? 2 : 1);
}
DEVICE $T digamma_$T($T x) {
  $T z = x < 0 ? 1 - x : x, top = 0, bottom = 1;
  for (; z < 10; z += 1) {
    top = top * z + bottom;
    bottom *= z;
  }
  const $T r = 1 / z, s = r * r, t = x - rint(x);
  const $T y = log(z) - r / 2 - top / bottom -
               s * (($T)1 / 12 -
                    s * (($T)1 / 120 -
                         s * (($T)1 / 252 -
                              s * (($T)1 / 240 -
                                   s * (($T)1 / 132 - s * (($T)691 / 32760 - s * (($T)1 / 12)))))));
  return x >= 0 ? y : t == 0 ? t / t : y - $pi * cospi(t) / sinpi(t);
}
DEVICE $T inverse_powers_$T(i32 n, $T x) {
  for ($T sum = 0;; x += 1) {
    const $T r = 1 / x;
    $T integral = r;
    for (i32 k = 1; k < n; ++k) integral *= k * r;
    if (x < n + 12) {
      sum += integral * n * r;
      continue;
    }
    $T s = 1 - ($T)3617 / 142800 * (n + 14) * (n + 15) * r * r;
    s = 1 - ($T)35 / 1382 * (n + 12) * (n + 13) * r * r * s;
    s = 1 - ($T)691 / 27300 * (n + 10) * (n + 11) * r * r * s;
    s = 1 - ($T)5 / 198 * (n + 8) * (n + 9) * r * r * s;
    s = 1 - ($T)1 / 40 * (n + 6) * (n + 7) * r * r * s;
    s = 1 - ($T)1 / 42 * (n + 4) * (n + 5) * r * r * s;
    s = 1 - ($T)1 / 60 * (n + 2) * (n + 3) * r * r * s;
    return sum + integral * (1 + n * r * (0.5f + (n + 1) * r * s / 12));
  }
}
DEVICE $T polygamma_$T($T order, $T x) {
  if (!(order >= 0 && order <= 1000 && order == floor(order))) return f32_from_bits(0x7FC00000u);
  const i32 n = (i32)order;
  if (n == 0) return digamma_$T(x);
  const $T past = (n & 1 ? 1 : -1) * inverse_powers_$T(n, x < 0 ? x - floor(x) : x);
  return x < 0 ? past + (inverse_powers_$T(n, ceil(x) - x) - inverse_powers_$T(n, 1 - x)) : past;
}

//: kInteger
// $W is an unsigned type in which arithmetic wraps, and $S is whether $T is signed.
#define neg_$T(a) ($T)(0 - ($W)(a))
#define abs_$T(a) ($S && (a) < 1 ? neg_$T(a) : (a))
#define add_$T(a, b) ($T)(($W)(a) + ($W)(b))
#define sub_$T(a, b) ($T)(($W)(a) - ($W)(b))
#define mul_$T(a, b) ($T)(($W)(a) * ($W)(b))
#define div_$T(a, b) ((b) == 0 ? 0 : $S && (b) == ($T)-1 ? neg_$T(a) : (a) / (b))
#define rem_$T(a, b) ((b) == 0 || ($S && (b) == ($T)-1) ? 0 : (a) % (b))
#define shl_$T(a, b) (($W)(b) < 8 * sizeof($T) ? ($W)(a) << (b) : 0)
#define shr_$T(a, b) (($W)(b) < 8 * sizeof($T) ? (a) >> (b) : $S ? (a) >> (8 * sizeof($T) - 1) : 0)
DEVICE $T pow_$T($T a, $T b) {
  if (b < 1 && b != 0) return a == 1 || a == ($T)-1 ? (b & 1 ? a : 1) : 0;
  $T result = 1;
  for (; b != 0; b >>= 1, a = mul_$T(a, a)) {
    if (b & 1) result = mul_$T(result, a);
  }
  return result;
}
