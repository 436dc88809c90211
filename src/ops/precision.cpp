#include "ops/precision.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "tindra/numeric.h"
#include "tindra/transforms.h"

namespace tindra {
inline namespace ops {
namespace {

// fraction * 2^exponent.
struct Scaled {
  Array fraction;
  Array exponent;
};

// A finite fraction other than 0 is within a factor of about the root of 2 from 1.
Scaled split_exponent(const Array& x) {
  const bool single = is_single(x);
  const int64_t digits = single ? 23 : 52;
  const auto as = [](const Array& a, DType dtype) {
    return array_of(ir::bitcast(node_of(a), dtype));
  };
  const DType word = single ? DType::Int32 : DType::Int64;
  // Subnormal numbers are scaled into the normal range.
  const Array is_tiny = abs(x) < 0x1p-100, normal = where(is_tiny, x * 0x1p64, x),
              size = abs(normal);
  const int64_t least = single ? std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2)
                               : std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
  const Array power = where((size > 0) & (size < kInfinite), (as(size, word) - least) >> digits, 0);
  return {as(as(normal, word) - (power << digits), x.dtype()), where(is_tiny, power - 64, power)};
}

// Along the middle one of three axes.
Array product_of_lines(const Array& lines) {
  constexpr int64_t kRun = 128;  // So many fractions have a product within 2^64 of 1.
  const int64_t outer = lines.shape()[0], inner = lines.shape()[2];
  Array fractions = lines, exponent = zeros({outer, inner}, DType::Int64);
  while (fractions.shape()[1] > 1) {
    // A run's factors lie far apart, so that neighbouring runs fill a vector.
    const int64_t length = fractions.shape()[1], runs = ceil_div(length, kRun);
    const int64_t run = length / runs, whole = run * runs;
    const Arrays cut = split_at(fractions, {whole}, 1);
    const Scaled parts = split_exponent(reshape(cut[0], {outer, run, runs, inner}));
    const Array powers = reduce("", ir::Op::Add, parts.exponent, 1, false);
    exponent = exponent + sum(astype(powers, DType::Int64), 1);
    const Array products = reduce("", ir::Op::Mul, parts.fraction, 1, false);
    fractions = concat({products, cut[1]}, 1);
  }
  return ldexp(reshape(fractions, {outer, inner}), exponent);
}

}  // namespace

Array with_slope(const Array& value, const Array& x, const Operand& slope) {
  const auto beside = [&](const Operand& other) {
    return node_of(stretch("with_slope", other, value.dtype(), value.shape()));
  };
  return array_of(ir::make_node(ir::Op::WithSlope, node_of(value)->type,
                                {node_of(value), beside(x), beside(slope)}));
}

// A total near 1 has lost the last digits of its other terms, which are all that its logarithm has.
Array log_total(const Array& shifted, const Axes& axes) {
  const Array terms = exp(shifted), total = sum(terms, axes, true), plain = log(total);
  const Array others = sum(where(shifted == 0, 0, terms), axes, true);
  return refined(plain, where(total < 1.5, log1p(others), plain));
}

// Laplace's continued fraction.
Array hazard_excess(const Array& x) {
  Array rest = zeros_like(x);
  for (int k = 18; k > 0; --k) rest = k / (x + rest);
  return rest;
}

Array scale_for_squares(Name name, const Array& x, const Axes& axes) {
  const Array top = reduce(name, ir::Op::Max, abs(stop_gradient(x)), axes, true);
  const double bound = is_single(x) ? 0x1p20 : 0x1p200, scale = is_single(x) ? 0x1p80 : 0x1p600;
  return where(top > bound * bound, scale, where(top < 1 / bound, 1 / scale, ones_like(top)));
}

Array root_of_squares(const Array& total) { return where(total == 0, 0, sqrt(total)); }

Array product_in_range(Name name, const Array& x, const Axes& axes) {
  const Integers reduced = resolve_axes(name, axes, x.shape().size());
  const Integers kept = other_axes(reduced, x.shape().size());
  const int64_t length = element_count(extents(x.shape(), reduced));
  Array plain = reduce(name, ir::Op::Mul, x, axes, true);
  if (length <= 2 || x.size() == 0) return plain;
  const Array fixed = stop_gradient(x);
  // The axes that are kept after the last one that is not stay where they are.
  const auto last = std::ranges::upper_bound(kept, std::ranges::max(reduced));
  const Integers before(kept.begin(), last), after(last, kept.end());
  const Array lines = reshape(permute_dims(fixed, joined(before, reduced, after)),
                              {-1, length, element_count(extents(x.shape(), after))});
  const Array value = reshape(product_of_lines(lines), plain.shape());
  // Each factor over its own value is 1, so the derivatives' products stay in range too.
  const Array is_normal = (abs(value) > (is_single(x) ? 0x1p-126 : 0x1p-1022)) & isfinite(value);
  const Array ratios = reduce(name, ir::Op::Mul, x / where(is_normal, fixed, 1), axes, true);
  return refined(ratios * where(is_normal, value, 1), value);
}

}  // namespace ops
}  // namespace tindra
