// The functions of real numbers. Where one has branches, each gets an argument that is safe for it,
// since a NaN in the branch not taken would still reach the gradient.
#include <limits>
#include <numbers>

#include "array/ops/support.h"

namespace tindra {

using ir::Op;

namespace {

// From here on x * x + 1 rounds to x * x.
constexpr double kLarge = 0x1p27;

// sqrt(1 - x * x), without the cancellation near 1.
Array other_side(const Array& x) { return sqrt((1 - x) * (1 + x)); }

}  // namespace

Array reciprocal(const Array& x) { return 1 / x; }
Array sqrt(const Array& x) { return primitive(Op::Sqrt, to_float(x)); }
Array rsqrt(const Array& x) {
  if (is_half(x.dtype())) return astype(rsqrt(wide_floats(x)), x.dtype());
  return 1 / sqrt(x);
}
Array exp(const Array& x) { return primitive(Op::Exp, to_float(x)); }
Array expm1(const Array& x) { return primitive(Op::Expm1, to_float(x)); }
Array log(const Array& x) { return primitive(Op::Log, to_float(x)); }
Array log1p(const Array& x) { return primitive(Op::Log1p, to_float(x)); }
Array log2(const Array& x) {
  if (is_half(x.dtype())) return astype(log2(wide_floats(x)), x.dtype());
  return log(x) / std::numbers::ln2;
}
Array log10(const Array& x) {
  if (is_half(x.dtype())) return astype(log10(wide_floats(x)), x.dtype());
  return log(x) / std::numbers::ln10;
}
Array sin(const Array& x) { return primitive(Op::Sin, to_float(x)); }
Array cos(const Array& x) { return primitive(Op::Cos, to_float(x)); }
Array tan(const Array& x) {
  if (is_half(x.dtype())) return astype(tan(wide_floats(x)), x.dtype());
  return sin(x) / cos(x);
}
Array asin(const Array& x) {
  if (is_half(x.dtype())) return astype(asin(wide_floats(x)), x.dtype());
  return atan2(x, other_side(to_float(x)));
}
Array acos(const Array& x) {
  if (is_half(x.dtype())) return astype(acos(wide_floats(x)), x.dtype());
  return atan2(other_side(to_float(x)), x);
}
Array atan(const Array& x) { return atan2(to_float(x), 1); }
Array tanh(const Array& x) { return primitive(Op::Tanh, to_float(x)); }
Array erf(const Array& x) { return primitive(Op::Erf, to_float(x)); }
Array erfc(const Array& x) { return primitive(Op::Erfc, to_float(x)); }

// The scale cancels, so it needs no gradient.
Array hypot(const Operand& a, const Operand& b) {
  const auto [x, y] = as_floats("hypot", a, b);
  if (is_half(x.dtype())) return astype(hypot(wide_floats(x), wide_floats(y)), x.dtype());
  const Array size = primitive(Op::StopGradient, maximum(abs(x), abs(y)));
  const Array origin = size == 0;
  const Array scale = where(origin, 1, size);
  const Array length = scale * sqrt(where(origin, 1, square(x / scale) + square(y / scale)));
  return where(isinf(x) | isinf(y), std::numeric_limits<double>::infinity(),
               where(origin, 0, length));
}

// Floats of one sign are in the order of their bits.
Array nextafter(const Operand& a, const Operand& b) {
  const auto [from, to] = as_floats("nextafter", a, b);
  const Array start = where(from == 0, copysign(0.0, to), from);
  const Array outwards = (from < to) != signbit(start);
  const Array bits = where(outwards, bits_of(start) + 1, bits_of(start) - 1);
  const Array next = array_of(ir::bitcast(node_of(bits), from.dtype()));
  return primitive(Op::StopGradient,
                   where(isnan(from), from, where((from == to) | isnan(to), to, next)));
}

// Half angles put off overflow until the result itself overflows.
Array sinh(const Array& x) {
  if (is_half(x.dtype())) return astype(sinh(wide_floats(x)), x.dtype());
  const Array up = expm1(x * 0.5);
  const Array down = expm1(x * -0.5);
  return 0.5 * (up - down) * (up + down + 2);
}

Array cosh(const Array& x) {
  if (is_half(x.dtype())) return astype(cosh(wide_floats(x)), x.dtype());
  const Array difference = expm1(x * 0.5) - expm1(x * -0.5);
  return 0.5 * difference * difference + 1;
}

Array asinh(const Array& x) {
  if (is_half(x.dtype())) return astype(asinh(wide_floats(x)), x.dtype());
  const Array real = to_float(x);
  const Array size = where(signbit(real), -real, real);
  const Array large = size > kLarge;
  const Array small = where(large, 0, size);
  const Array result = where(large, log(where(large, size, 1)) + std::numbers::ln2,
                             log1p(small + square(small) / (1 + sqrt(square(small) + 1))));
  return where(signbit(real), -result, result);
}

Array acosh(const Array& x) {
  if (is_half(x.dtype())) return astype(acosh(wide_floats(x)), x.dtype());
  const Array real = to_float(x);
  const Array large = real > kLarge;
  const Array excess = where(large, 1, real - 1);
  return where(large, log(real) + std::numbers::ln2,
               log1p(excess + sqrt(excess) * sqrt(excess + 2)));
}

Array atanh(const Array& x) {
  if (is_half(x.dtype())) return astype(atanh(wide_floats(x)), x.dtype());
  return 0.5 * (log1p(x) - log1p(-to_float(x)));
}

Array logaddexp(const Operand& a, const Operand& b) {
  const auto [x, y] = as_floats("logaddexp", a, b);
  if (is_half(x.dtype())) return astype(logaddexp(wide_floats(x), wide_floats(y)), x.dtype());
  // Unlike maximum and minimum, a choice leaves the second derivative right at a tie.
  const Array high = where(x > y, x, y);
  const Array low = where(x > y, y, x);
  return high + log1p(exp(where(isinf(x) & (x == y), 0, low - high)));
}

Array erfinv(const Array& x) {
  if (is_half(x.dtype())) return astype(erfinv(wide_floats(x)), x.dtype());
  const Array y = to_float(x);
  return inverse_erf(y, 1 - abs(y));
}

Array ops::inverse_erf(const Array& y, const Array& tail) {
  constexpr double kShape = 0.147;
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  const Array mirrored = y < 0;
  const Array size = where(mirrored, -y, y);
  const Array near_one = size > 0.5;

  // Winitzki's closed form is good to three digits, and each of Halley's steps triples them.
  const Array logarithm = -where(near_one, log(tail * (2 - tail)), log1p(-square(size)));
  const Array middle = 2 / (std::numbers::pi * kShape) - 0.5 * logarithm;
  const Array scaled = logarithm / kShape;
  Array x = primitive(Op::StopGradient, sqrt(scaled / (sqrt(square(middle) + scaled) + middle)));
  for (int step = 0; step < (y.dtype() == DType::Float32 ? 2 : 3); ++step) {
    const Array error = where(near_one, tail - erfc(x), erf(x) - size);
    x = x - error / (kSlope * exp(-square(x)) + x * error);
  }
  x = where(tail == 0, std::numeric_limits<double>::infinity(), x);
  return where(mirrored, -x, x);
}

}  // namespace tindra
