// The elementary and special functions.
#include <numbers>

#include "ops/complex.h"
#include "ops/precision.h"
#include "tindra/transforms.h"

namespace tindra {

using namespace complex_ops;
using ir::Op;

namespace {

// From here on x * x + 1 rounds to x * x.
constexpr double kLarge = 0x1p27;

// 1 - x * x. The factors do not cancel near 1, and the square's slope does not near 0.
Array one_less_square(const Array& x) {
  return where(abs(x) < 0.5, 1 - square(x), (1 - x) * (1 + x));
}

// Half angles put off overflow until the result itself overflows. Each is the other's slope, for as
// many `orders` of derivative.
Array hyperbolic(const Array& x, bool is_sine, int orders = 3) {
  const Array up = expm1(x * 0.5), down = expm1(x * -0.5), difference = up - down;
  Array value = is_sine ? 0.5 * difference * (up + down + 2) : 0.5 * difference * difference + 1;
  return orders == 0 ? value : with_slope(value, x, hyperbolic(x, !is_sine, orders - 1));
}

}  // namespace

Array reciprocal(const Array& x) { return 1 / x; }
Array sqrt(const Array& x) {
  if (is_complex(x.dtype())) return complex_sqrt(x);
  return primitive(Op::Sqrt, to_float(x));
}
Array rsqrt(const Array& x) {
  if (is_complex(x.dtype())) return 1 / sqrt(x);
  return rounded_once(x, [](const Array& real) { return 1 / sqrt(real); });
}
Array exp(const Array& x) {
  if (is_complex(x.dtype())) return complex_exp(x);
  return primitive(Op::Exp, to_float(x));
}
Array expm1(const Array& x) {
  if (is_complex(x.dtype())) return complex_expm1(x);
  return primitive(Op::Expm1, to_float(x));
}
Array log(const Array& x) {
  if (is_complex(x.dtype())) return complex_log(x);
  return primitive(Op::Log, to_float(x));
}
Array log1p(const Array& x) {
  if (is_complex(x.dtype())) return complex_log1p(x);
  return primitive(Op::Log1p, to_float(x));
}
Array log2(const Array& x) {
  if (is_complex(x.dtype())) return log(x) / std::numbers::ln2;
  return rounded_once(x, [](const Array& real) { return log(real) / std::numbers::ln2; });
}
Array log10(const Array& x) {
  if (is_complex(x.dtype())) return log(x) / std::numbers::ln10;
  return rounded_once(x, [](const Array& real) { return log(real) / std::numbers::ln10; });
}
Array sin(const Array& x) {
  if (is_complex(x.dtype())) return mirrored(sinh(mirrored(x)));
  return primitive(Op::Sin, to_float(x));
}
Array cos(const Array& x) {
  if (is_complex(x.dtype())) return conj(cosh(mirrored(x)));
  return primitive(Op::Cos, to_float(x));
}
Array tan(const Array& x) {
  if (is_complex(x.dtype())) return mirrored(tanh(mirrored(x)));
  return rounded_once(x, [](const Array& real) { return sin(real) / cos(real); });
}
Array asin(const Array& x) {
  if (is_complex(x.dtype())) return complex_asin(x);
  return rounded_once(x, [](const Array& real) {
    const Array side = sqrt(one_less_square(real));
    return with_slope(atan2(real, side), real, 1 / side);
  });
}
Array acos(const Array& x) {
  if (is_complex(x.dtype())) return complex_acos(x);
  return rounded_once(x, [](const Array& real) {
    const Array side = sqrt(one_less_square(real));
    return with_slope(atan2(side, real), real, -1 / side);
  });
}
Array atan(const Array& x) {
  if (is_complex(x.dtype())) return mirrored(atanh(mirrored(x)));
  return atan2(to_float(x), 1);
}
Array tanh(const Array& x) {
  if (is_complex(x.dtype())) return complex_tanh(x);
  return primitive(Op::Tanh, to_float(x));
}
Array erf(const Array& x) { return primitive(Op::Erf, to_float(x)); }
Array erfc(const Array& x) { return primitive(Op::Erfc, to_float(x)); }

// The scale cancels, so it needs no gradient.
Array hypot(const Operand& a, const Operand& b) {
  const auto [x, y] = as_floats("hypot", a, b);
  if (is_half(x.dtype())) return astype(hypot(wide_floats(x), wide_floats(y)), x.dtype());
  const Array size = stop_gradient(maximum(abs(x), abs(y)));
  // Dividing by 0 would make NaNs that nothing uses, but that TINDRA_CHECK would report.
  const auto divisor = [](const Array& z) { return where(z == 0, 1, z); };
  const Array u = x / divisor(size), v = y / divisor(size), length = sqrt(square(u) + square(v));
  const Array value = where(isinf(x) | isinf(y), kInfinite, where(size == 0, 0, size * length));
  // The larger operand's cosine goes by the smaller one, as its own slope would cancel.
  const auto cosine = [&](const Array& side, const Array& share, const Array& other) {
    const Array leading = sign(stop_gradient(side)) * rsqrt(1 + square(other / divisor(side)));
    return where(size == 0, 0,
                 where(abs(side) > abs(other), leading,
                       where(isinf(other), side / divisor(other), share / divisor(length))));
  };
  return with_slope(
      value, with_slope(value, x, cosine(x, u, y)) + with_slope(value, y, cosine(y, v, x)), 1);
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

Array sinh(const Array& x) {
  if (is_complex(x.dtype())) return complex_sinh(x);
  return rounded_once(x, [](const Array& real) { return hyperbolic(real, true); });
}

Array cosh(const Array& x) {
  if (is_complex(x.dtype())) return complex_cosh(x);
  return rounded_once(x, [](const Array& real) { return hyperbolic(real, false); });
}

Array asinh(const Array& x) {
  if (is_complex(x.dtype())) return mirrored(asin(mirrored(x)));
  return rounded_once(x, [](const Array& real) {
    const Array size = abs(real), large = size > kLarge, side = sqrt(square(real) + 1);
    const Array value =
        where(large, log(size) + std::numbers::ln2, log1p(size + square(real) / (1 + side)));
    return with_slope(copysign(value, real), real, 1 / where(large, size, side));
  });
}

Array acosh(const Array& x) {
  if (is_complex(x.dtype())) return complex_acosh(x);
  return rounded_once(x, [](const Array& real) {
    const Array large = real > kLarge, side = sqrt(real - 1) * sqrt(real + 1);
    const Array value = where(large, log(real) + std::numbers::ln2, log1p(real - 1 + side));
    return with_slope(value, real, 1 / where(large, real, side));
  });
}

Array atanh(const Array& x) {
  if (is_complex(x.dtype())) return 0.5 * (log1p(x) - log1p(-x));
  return rounded_once(x, [](const Array& real) {
    const Array gap = where(abs(real) > 1, kNotANumber, one_less_square(real));
    return with_slope(0.5 * (log1p(real) - log1p(-real)), real, 1 / gap);
  });
}

Array logaddexp(const Operand& a, const Operand& b) {
  const auto [first, second] = as_floats("logaddexp", a, b);
  if (is_half(first.dtype()))
    return astype(logaddexp(wide_floats(first), wide_floats(second)), first.dtype());
  const Array x = ruling_out(first), y = ruling_out(second);
  // Unlike maximum and minimum, a choice leaves the second derivative right at a tie.
  const Array high = where(x > y, x, y);
  const Array low = where(x > y, y, x);
  return high + log1p(exp(where(isinf(x) & (x == y), 0, low - high)));
}

Array erfinv(const Array& x) {
  return rounded_once(x, [](const Array& y) { return inverse_erf(y, 1 - abs(y)); });
}

Array ops::inverse_erf(const Array& y, const Array& tail) {
  constexpr double kShape = 0.147;
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  const Array size = abs(y), near_one = size > 0.5;

  // Winitzki's closed form is good to three digits, and each of Halley's steps triples them.
  const Array logarithm = -where(near_one, log(tail * (2 - tail)), log1p(-square(size)));
  const Array middle = 2 / (std::numbers::pi * kShape) - 0.5 * logarithm;
  const Array scaled = logarithm / kShape;
  Array x = sqrt(scaled / (sqrt(square(middle) + scaled) + middle));
  for (int step = 0; step < (is_single(y) ? 2 : 3); ++step) {
    const Array error = where(near_one, tail - erfc(x), erf(x) - size);
    x = x - error / (kSlope * exp(-square(x)) + x * error);
  }
  const Array value = stop_gradient(copysign(where(tail == 0, kInfinite, x), y));
  // The slope is a function of the result, so each turn gives one more order of derivative.
  Array result = value;
  for (int order = 0; order < 8; ++order)
    result = with_slope(value, y, exp(square(result)) / kSlope);
  return result;
}

}  // namespace tindra
