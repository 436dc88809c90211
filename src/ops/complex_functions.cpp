// The elementary functions of z = x + i y. The inverse ones follow Kahan, "Branch cuts for complex
// elementary functions".
#include "ops/complex.h"
#include "ops/precision.h"
#include "tindra/transforms.h"

namespace tindra::complex_ops {
namespace {

// `value`, as an analytic function of `z` whose derivative is `slope`.
Array with_complex_slope(const Array& value, const Array& z, const Array& slope) {
  const Array x = real(z), y = imag(z), p = real(slope), q = imag(slope);
  const auto plane = [&](const Array& height, const Array& along_x, const Array& along_y) {
    return refined(with_slope(height, x, along_x) + with_slope(height, y, along_y), height);
  };
  return make_complex(plane(real(value), p, -q), plane(imag(value), q, p));
}

// Their product, in which an exact zero of either wins over an infinity or a NaN of the other.
Array zero_preserving(const Array& a, const Array& b) {
  const Array product = a * b;
  const Array zero = copysign(0.0, where(signbit(a) != signbit(b), -1, ones_like(a)));
  return refined(product, where((a == 0) | (b == 0), zero, product));
}

// Unlike that of `abs`, its slope is right on the side that the sign of a zero stands for.
Array with_sign_of(const Array& sign, const Array& x) { return where(signbit(sign), -x, x); }

Array log_magnitude(const Array& x, const Array& y) {
  const Array high = maximum(abs(x), abs(y)), low = minimum(abs(x), abs(y));
  const Array near_one = 0.5 * log1p((high - 1) * (high + 1) + square(low));
  const Array elsewhere = log(high) + 0.5 * log1p(square(where(low == 0, 0, low / high)));
  return where(isinf(x) | isinf(y), kInfinite,
               where((high > 0.5) & (high < 2), near_one, elsewhere));
}

// Adding a real number leaves the sign of a zero imaginary part as it is.
Array shifted(const Array& z, double by) { return make_complex(real(z) + by, imag(z)); }

}  // namespace

Array complex_sqrt(const Array& z) {
  const Array x = real(z), y = imag(z);
  // An even power of two keeps the sum from overflowing, and from losing digits as a subnormal.
  const Array is_large = maximum(abs(x), abs(y)) > 1, one = ones_like(x);
  const Array scale = where(is_large, 0x1p-4 * one, 0x1p50),
              back = where(is_large, 4 * one, 0x1p-25);
  const Array width = with_sign_of(x, x) * scale;
  const Array larger =
      where(isinf(y), kInfinite, sqrt(0.5 * (width + hypot(width, y * scale))) * back);
  const Array smaller = where(isinf(y) | (larger == 0), y, y / (2 * larger));
  const Array is_left = signbit(x);
  return make_complex(where(is_left, with_sign_of(y, smaller), larger),
                      where(is_left, with_sign_of(y, larger), smaller));
}

// Two half steps put off overflow until the result itself overflows.
Array complex_exp(const Array& z) {
  const Array y = imag(z), half = exp(0.5 * real(z));
  const auto scaled = [&](const Array& x) {
    return zero_preserving(half, zero_preserving(half, x));
  };
  return make_complex(scaled(cos(y)), scaled(sin(y)));
}

Array complex_expm1(const Array& z) {
  const Array x = real(z), y = imag(z), whole = complex_exp(z);
  const Array small = expm1(x) * cos(y) - 2 * square(sin(0.5 * y));
  return make_complex(refined(real(whole), where(abs(x) < 1, small, real(whole) - 1)), imag(whole));
}

Array complex_log(const Array& z) {
  const Array x = real(z), y = imag(z);
  return with_complex_slope(make_complex(log_magnitude(x, y), atan2(y, x)), z, 1 / z);
}

Array complex_log1p(const Array& z) {
  const Array x = real(z), y = imag(z), whole = complex_log(shifted(z, 1));
  const Array is_small = maximum(abs(x), abs(y)) < 0.5;
  const Array size = where(is_small, 0.5 * log1p(x * (2 + x) + square(y)), real(whole));
  return make_complex(refined(real(whole), size), imag(whole));
}

Array complex_sinh(const Array& z) {
  const Array x = real(z), y = imag(z);
  return make_complex(zero_preserving(sinh(x), cos(y)), zero_preserving(cosh(x), sin(y)));
}

Array complex_cosh(const Array& z) {
  const Array x = real(z), y = imag(z);
  return make_complex(zero_preserving(cosh(x), cos(y)), zero_preserving(sinh(x), sin(y)));
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), with both over cosh^2 x so that nothing
// overflows.
Array complex_tanh(const Array& z) {
  const Array t = tanh(real(z)), fading = primitive(ir::Op::TanhSlope, real(z));
  const Array c = cos(imag(z)), faded = zero_preserving(fading, c);
  const Array bottom = square(t) + zero_preserving(faded, c);
  return make_complex(t / bottom, zero_preserving(faded, sin(imag(z))) / bottom);
}

Array complex_asin(const Array& z) {
  const Array below = complex_sqrt(shifted(-z, 1)), above = complex_sqrt(shifted(z, 1));
  return make_complex(atan2(real(z), real(below * above)), asinh(imag(conj(below) * above)));
}

Array complex_acos(const Array& z) {
  const Array below = complex_sqrt(shifted(-z, 1)), above = complex_sqrt(shifted(z, 1));
  return make_complex(2 * atan2(real(below), real(above)), asinh(imag(conj(above) * below)));
}

Array complex_acosh(const Array& z) {
  const Array below = complex_sqrt(shifted(z, -1)), above = complex_sqrt(shifted(z, 1));
  return make_complex(asinh(real(conj(below) * above)), 2 * atan2(imag(below), real(above)));
}

}  // namespace tindra::complex_ops
