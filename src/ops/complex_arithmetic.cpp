// Parts, products, quotients and powers of complex numbers.
#include <cmath>

#include "ops/complex.h"
#include "ops/precision.h"
#include "tindra/transforms.h"

namespace tindra {

Array make_complex(const Operand& real, const Operand& imag) {
  constexpr Name kName = "make_complex";
  const DType each = working_type(float_type(require_real(kName, common_type(real, imag))));
  const Shape shape = broadcast_shapes(kName, real.shape(), imag.shape());
  return array_of(ir::complex(node_of(stretch(kName, real, each, shape)),
                              node_of(stretch(kName, imag, each, shape))));
}

Array real(const Array& x) {
  return is_complex(x.dtype()) ? array_of(ir::real_part(node_of(x))) : x;
}

Array imag(const Array& x) {
  return is_complex(x.dtype()) ? array_of(ir::imag_part(node_of(x))) : zeros_like(x);
}

Array conj(const Array& x) { return is_complex(x.dtype()) ? make_complex(real(x), -imag(x)) : x; }

namespace complex_ops {
namespace {

// Both at one precision. A real one stays real, so that no infinity meets its zero imaginary part.
std::pair<Array, Array> promoted_pair(Name name, const Operand& a, const Operand& b) {
  const DType dtype = common_type(a, b);
  const auto promoted = [&](const Operand& x) {
    return convert(name, x, is_complex(x.dtype()) ? dtype : part_type(dtype));
  };
  return {promoted(a), promoted(b)};
}

// Divisions by its larger part leave a number's direction, and squares that are in range.
struct Normalised {
  explicit Normalised(const Array& z)
      : scale(stop_gradient(maximum(abs(real(z)), abs(imag(z))))),
        x(where(scale == 0, 1, share(real(z)))),
        y(where(scale == 0, 0, share(imag(z)))) {}

  [[nodiscard]] Array share(const Array& side) const {
    return where(isinf(side), sign(side), side / scale);
  }

  Array scale, x, y;
};

// By squaring, for `exponent` above 0.
Array whole_power(const Array& z, int64_t exponent) {
  if (exponent == 1) return z;
  const Array even = square(whole_power(z, exponent / 2));
  return exponent % 2 == 0 ? even : even * z;
}

Array piece(const Array& z, std::size_t axis, int64_t start, int64_t count) {
  return array_of(ir::slice_axis(node_of(z), axis, start, count));
}

}  // namespace

Array bilinear(Name name, const Operand& a, const Operand& b,
               FunctionRef<Array(const Array&, const Array&)> product) {
  const std::pair<Array, Array> both = promoted_pair(name, a, b);
  const Array &z = both.first, &w = both.second;
  if (!is_complex(w.dtype())) return by_parts(z, [&](const Array& x) { return product(x, w); });
  if (!is_complex(z.dtype())) return by_parts(w, [&](const Array& x) { return product(z, x); });
  const Array x = real(z), y = imag(z), u = real(w), v = imag(w);
  return make_complex(product(x, u) - product(y, v), product(x, v) + product(y, u));
}

Array quotient(const Operand& a, const Operand& b) {
  broadcast_shapes("divide", a.shape(), b.shape());
  const std::pair<Array, Array> both = promoted_pair("divide", a, b);
  const Array &top = both.first, &bottom = both.second;
  if (!is_complex(bottom.dtype())) return by_parts(top, [&](const Array& x) { return x / bottom; });
  const Normalised w(bottom);
  const Array squares = square(w.x) + square(w.y);
  return top * make_complex(w.x / squares, -w.y / squares) / w.scale;
}

Array power(const Operand& a, const Operand& b) {
  // Beyond this the logarithm is as precise as the products.
  constexpr double kMostWhole = 64;
  broadcast_shapes("pow", a.shape(), b.shape());
  const DType dtype = common_type(a, b);
  const Array base = convert("pow", a, dtype);
  if (const auto n = b.imag() ? std::nullopt : number_of(b);
      n && *n == std::floor(*n) && std::abs(*n) <= kMostWhole) {
    if (*n == 0) return ones_like(base);
    return whole_power(*n < 0 ? 1 / base : base, static_cast<int64_t>(std::abs(*n)));
  }
  const Array exponent = convert("pow", b, is_complex(b.dtype()) ? dtype : part_type(dtype));
  const Array at_zero = where(exponent == 1, base,
                              where(exponent == 0, 1, where(real(exponent) > 0, 0, kNotANumber)));
  return where(base == 0, at_zero, exp(exponent * log(base)));
}

Array are_equal(Name name, const Operand& a, const Operand& b) {
  broadcast_shapes(name, a.shape(), b.shape());
  const auto [z, w] = promoted_pair(name, a, b);
  return (real(z) == real(w)) & (imag(z) == imag(w));
}

Array direction(const Array& z) {
  const Normalised unit(z);
  return where(unit.scale == 0, 0,
               make_complex(unit.x, unit.y) / sqrt(square(unit.x) + square(unit.y)));
}

// A tree: each round multiplies one half of a line by the other.
Array product_along(Name name, const Array& z, const Axes& axes, bool keepdims) {
  const Integers reduced = resolve_axes(name, axes, z.shape().size());
  const Integers others = other_axes(reduced, z.shape().size());
  const Shape kept = extents(z.shape(), others);
  int64_t count = element_count(extents(z.shape(), reduced));
  Array lines = reshape(permute_dims(z, joined(reduced, others)), with_leading(count, kept));
  if (count == 0)
    lines = pad(reshape(lines, {0}), {{0, element_count(kept)}}, PadMode::Constant, 1);
  for (; count > 1; count = lines.shape()[0]) {
    const int64_t half = count / 2;
    const Array products = piece(lines, 0, 0, half) * piece(lines, 0, half, half);
    lines = count % 2 == 0 ? products : concat({products, piece(lines, 0, count - 1, 1)}, 0);
  }
  const Array result = reshape(lines, kept);
  return keepdims ? expand_dims(result, reduced) : result;
}

// Hillis and Steele's scan: each round doubles the span that every element is the product of.
Array running_product(const Array& z, std::size_t axis) {
  const int64_t count = z.shape()[axis];
  Array totals = z;
  for (int64_t span = 1; span < count; span *= 2) {
    const Array later =
        piece(totals, axis, span, count - span) * piece(totals, axis, 0, count - span);
    totals = concat({piece(totals, axis, 0, span), later}, static_cast<int64_t>(axis));
  }
  return totals;
}

}  // namespace complex_ops
}  // namespace tindra
