#include "tindra/numeric.h"

#include <cfloat>
#include <cmath>
#include <numbers>

#include "ops/precision.h"
#include "tindra/transforms.h"

namespace tindra {
namespace {

int64_t width_in_bits(DType dtype) { return 8 * static_cast<int64_t>(itemsize(dtype)); }

DType unsigned_like(DType dtype) { return parse_dtype(cat("uint", width_in_bits(dtype))); }

double largest_float(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 0x1.FFCp15 : 0x1.FEp127;
  return dtype == DType::Float32 ? FLT_MAX : DBL_MAX;
}

Array same_bytes(const Array& x, DType dtype) {
  if (x.dtype() == DType::Bool || dtype == DType::Bool || x.dtype() == dtype) {
    return astype(x, dtype);
  }
  return array_of(ir::bitcast(node_of(x), dtype));
}

int64_t exponent_bias(DType dtype) { return dtype == DType::Float32 ? 127 : 1023; }

// Two to the integer `power`, which must give a normal number of `dtype`.
Array two_to(const Array& power, DType dtype) {
  const Array biased = astype(power + exponent_bias(dtype), unsigned_like(dtype));
  return same_bytes(biased << (dtype == DType::Float32 ? 23 : 52), dtype);
}

}  // namespace

Array fmod(const Operand& a, const Operand& b) {
  const DType common = common_type(a, b);
  const DType dtype = common == DType::Bool ? DType::Int32 : common;
  const Shape shape = broadcast_shapes("fmod", a.shape(), b.shape());
  return array_of(ir::binary(ir::Op::Rem, node_of(stretch("fmod", a, dtype, shape)),
                             node_of(stretch("fmod", b, dtype, shape))));
}

Array gcd(const Operand& a, const Operand& b) {
  const DType dtype = common_type(a, b);
  require_integers("gcd", "operands", dtype);
  const Shape shape = broadcast_shapes("gcd", a.shape(), b.shape());
  // The lowest integer's magnitude fits only an unsigned type.
  const auto magnitude = [&](const Operand& x) {
    return astype(abs(stretch("gcd", x, dtype, shape)), unsigned_like(dtype));
  };
  // Several steps make one kernel, and so one pass over memory.
  constexpr int64_t kTogether = 13;
  const auto euclid = [](Arrays pair, const Arrays&) {
    for (int64_t i = 0; i < kTogether; ++i) {
      const Array done = pair[1] == 0;
      pair = {where(done, pair[0], pair[1]), where(done, 0, pair[0] % pair[1])};
    }
    return Scanned{pair};
  };
  // Fibonacci numbers take the most steps: 1.44 a bit, and one to put the larger first.
  const int64_t iterations = ceil_div(width_in_bits(dtype) * 3 / 2 + 1, kTogether);
  const Arrays pair{magnitude(a), magnitude(b)};
  return astype(scan(euclid, pair, {}, {.length = iterations, .fuse = false}).carry[0], dtype);
}

Array lcm(const Operand& a, const Operand& b) {
  const DType dtype = common_type(a, b);
  require_integers("lcm", "operands", dtype);
  broadcast_shapes("lcm", a.shape(), b.shape());
  return floor_divide(abs(convert("lcm", a, dtype)), gcd(a, b)) * abs(convert("lcm", b, dtype));
}

Array ldexp(const Operand& x, const Operand& exponent) {
  require_integers("ldexp", "an exponent", exponent.dtype());
  const DType dtype = float_type(x.array() ? x.dtype() : DType::Bool);
  const DType wide = working_type(dtype);
  const int64_t bias = exponent_bias(wide);
  Array result = stretch("ldexp", x, wide, broadcast_shapes("ldexp", x.shape(), exponent.shape()));
  // Three normal powers of two reach from the least subnormal number to infinity.
  const bool fits_32_bits = itemsize(exponent.dtype()) <= 4 && exponent.array();
  const Array given = convert("ldexp", exponent, fits_32_bits ? DType::Int32 : DType::Int64);
  Array left =
      astype(clip(where((given < 0) & (exponent > 0), 3 * bias, given), -3 * bias, 3 * bias),
             DType::Int32);
  for (int factor = 0; factor < 3; ++factor) {
    const Array power = clip(left, 1 - bias, bias);
    result = result * two_to(power, wide);
    left = left - power;
  }
  return astype(result, dtype);
}

Array exp2(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    // The whole part goes to the exponent in two halves, so that each is a normal number.
    const DType dtype = real.dtype();
    const int64_t bias = exponent_bias(dtype);
    const Array bounded = clip(real, -2 * (bias - 1), 2 * bias), whole = round(bounded);
    const Array power = astype(whole, DType::Int32), half = power >> 1;
    const Array fraction = exp((bounded - whole) * std::numbers::ln2);
    return refined(pow(2, real), fraction * two_to(half, dtype) * two_to(power - half, dtype));
  });
}

Array cbrt(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    const Array rough = copysign(pow(abs(real), 1.0 / 3), real);
    // A third is not a float, so a large argument's root needs a step of Newton's method.
    const Array is_ordinary = isfinite(real) & (real != 0);
    const Array root = where(is_ordinary, rough, 1), cube = where(is_ordinary, real, 1);
    return rough + stop_gradient((cube / (root * root) - root) / 3);
  });
}

Array sinc(const Array& x) {
  return rounded_once(x, [](const Array& real) {
    // Near zero the quotient's derivative is a difference of nearly equal terms.
    const Array is_near = abs(real) < (is_single(real) ? 0.1 : 0.01);
    const Array s = square(std::numbers::pi * where(is_near, real, 0));
    const Array series = 1 - s / 6 * (1 - s / 20 * (1 - s / 42 * (1 - s / 72)));
    const Array angle = std::numbers::pi * where(is_near, 1, real);
    return where(is_near, series, sin(angle) / angle);
  });
}

Array logaddexp2(const Operand& a, const Operand& b) {
  using std::numbers::ln2;
  const auto [x, y] = as_floats("logaddexp2", a, b);
  return astype(logaddexp(wide_floats(x) * ln2, wide_floats(y) * ln2) / ln2, x.dtype());
}

Array heaviside(const Operand& x, const Operand& at_zero) {
  const auto [real, middle] = as_floats("heaviside", x, at_zero);
  return where(real == 0, middle, maximum(sign(real), 0));
}

Array fmax(const Operand& a, const Operand& b) {
  broadcast_shapes("fmax", a.shape(), b.shape());
  return where((a > b) | isnan(asarray(b)), a, b);
}

Array fmin(const Operand& a, const Operand& b) {
  broadcast_shapes("fmin", a.shape(), b.shape());
  return where((a < b) | isnan(asarray(b)), a, b);
}

Array divide_no_nan(const Operand& a, const Operand& b) {
  broadcast_shapes("divide_no_nan", a.shape(), b.shape());
  if (number_of(b).value_or(0) != 0) return a / b;
  const Array divisor = convert("divide_no_nan", b, float_type(common_type(a, b)));
  return where(divisor == 0, 0, a / where(divisor == 0, 1, divisor));
}

Array nan_to_num(const Array& x, const Operand& nan, const std::optional<Operand>& posinf,
                 const std::optional<Operand>& neginf) {
  if (!is_floating(x.dtype())) return x;
  const auto typed = [&](const Operand& y) {
    return stretch("nan_to_num", y, x.dtype(), x.shape());
  };
  const double most = largest_float(x.dtype());
  const Array bound = where(x > 0, typed(posinf.value_or(most)), typed(neginf.value_or(-most)));
  return where(isnan(x), typed(nan), where(isinf(x), bound, x));
}

Array isclose(const Operand& a, const Operand& b, const Operand& rtol, const Operand& atol,
              bool equal_nan) {
  const auto [first, second] = as_floats("isclose", a, b);
  const Array x = wide_floats(first), y = wide_floats(second);
  if (is_integer(common_type(a, b))) {
    // Large integers that differ may round to one float. Their distance is exact as an unsigned
    // one.
    const Array apart = maximum(a, b) - minimum(a, b);
    return astype(same_bytes(apart, unsigned_like(apart.dtype())), y.dtype()) <=
           atol + rtol * abs(y);
  }
  const Array is_close = (x == y) | (isfinite(y) & (abs(x - y) <= atol + rtol * abs(y)));
  return equal_nan ? is_close | (isnan(x) & isnan(y)) : is_close;
}

Array bitcast(const Array& x, DType dtype) {
  const int64_t from = width_in_bits(x.dtype()), to = width_in_bits(dtype);
  if (from == to) return same_bytes(x, dtype);
  if (x.ndim() == 0 || x.shape().back() * from % to != 0) {
    fail("bitcast: received ", node_of(x)->type, ", expected a last axis whose bytes make whole ",
         dtype, " elements");
  }
  Shape shape = x.shape();
  shape.back() = shape.back() * from / to;
  const DType word = unsigned_like(from > to ? x.dtype() : dtype);
  const int64_t pieces = from > to ? from / to : to / from;
  const Array shifts = positions({pieces}, 0, word) * std::min(from, to);
  const Array bits = astype(same_bytes(x, unsigned_like(x.dtype())), word);
  const Array regrouped =
      from > to ? reshape(bits, {x.size(), 1}) >> shifts
                : sum(reshape(bits, {x.size() / pieces, pieces}) << shifts, 1, false, word);
  return same_bytes(reshape(astype(regrouped, unsigned_like(dtype)), shape), dtype);
}

Array round_to(const Array& x, int64_t decimals) {
  if (decimals == 0) return round(x);
  const double scale = std::pow(10.0, std::abs(decimals));
  if (!is_floating(x.dtype())) {
    if (decimals > 0) return x;
    if (scale > 0x1p62) return zeros_like(x);
    // A float would not hold a large integer.
    const auto unit = static_cast<int64_t>(scale);
    const Array whole = astype(x, DType::Int64), tens = floor_divide(whole, unit);
    return astype((tens + (2 * remainder(whole, unit) + remainder(tens, 2) > unit)) * unit,
                  x.dtype());
  }
  return rounded_once(x, [&](const Array& y) {
    if (decimals < 0) return round(y / scale) * scale;
    return where(isfinite(y * scale), round(y * scale) / scale, y);
  });
}

}  // namespace tindra
