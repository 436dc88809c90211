// The norms of vectors and of matrices.
#include <cmath>

#include "ops/linalg_support.h"
#include "ops/precision.h"
#include "tindra/transforms.h"

namespace tindra::linalg {
namespace {

// The largest or the least of sizes. The largest of none is zero.
Array extreme(Name name, bool is_largest, const Array& sizes, const Axes& axes, bool keepdims) {
  const Array found = reduce(name, is_largest ? ir::Op::Max : ir::Op::Min, sizes, axes, keepdims);
  return is_largest && sizes.size() == 0 ? zeros_like(found) : found;
}

// A power whose derivative at zero is taken for zero, as that of `abs` is.
Array power_of_size(const Array& size, double exponent) {
  if (exponent < 0) return pow(size, exponent);
  return where(size == 0, 0, pow(size, exponent));
}

// What to divide by, so that the powers that count are in range. Lesser orders only narrow it.
Array scale_for_powers(const Array& real, const Axes& axes, double ord) {
  if (ord == 2) return scale_for_squares("vector_norm", real, axes);
  if (std::abs(ord) < 1) return ones({}, real.dtype());
  const Array leading = extreme("vector_norm", ord > 0, abs(stop_gradient(real)), axes, true);
  return where((leading > 0) & (leading < kInfinite), leading, 1);
}

Array with_matrix_axes(const Array& norms, bool keepdims) {
  return keepdims ? expand_dims(norms, {-2, -1}) : norms;
}

}  // namespace

Array vector_norm(const Array& x, const Axes& axes, bool keepdims, double ord) {
  if (std::isnan(ord)) fail("vector_norm: received an order of NaN, expected a number");
  if (is_complex(x.dtype())) return vector_norm(abs(x), axes, keepdims, ord);
  if (is_half(x.dtype()))
    return astype(vector_norm(wide_floats(x), axes, keepdims, ord), x.dtype());
  const Array real = to_float(x);
  const auto total = [&](const Array& terms) {
    return reduce("vector_norm", ir::Op::Add, terms, axes, keepdims);
  };
  if (std::isinf(ord)) return extreme("vector_norm", ord > 0, abs(real), axes, keepdims);
  if (ord == 0) return total(astype(real != 0, real.dtype()));
  if (ord == 1) return total(abs(real));
  const Array scale = scale_for_powers(real, axes, ord);
  const Array scaled = ord == 2 ? real * (1 / scale) : real / scale;  // That one is a power of two.
  const Array norm = ord == 2 ? root_of_squares(total(square(scaled)))
                              : power_of_size(total(power_of_size(abs(scaled), ord)), 1 / ord);
  return scale.ndim() == 0 ? norm * scale : norm * reshape(scale, norm.shape());
}

Array matrix_norm(const Array& x, MatrixNorm ord, bool keepdims) {
  const MatrixShape checked("matrix_norm", x);
  if (ord == MatrixNorm::Frobenius) return vector_norm(x, {-2, -1}, keepdims);
  return with_matrix_axes(sum(svdvals(x), -1), keepdims);
}

Array matrix_norm(const Array& x, double ord, bool keepdims) {
  const MatrixShape checked("matrix_norm", x);
  const double kind = std::abs(ord);
  if (kind != 1 && kind != 2 && !std::isinf(kind)) {
    fail("matrix_norm: received the order ", ord, ", expected 1, 2, inf or one of their negatives");
  }
  if (is_complex(x.dtype()) && kind != 2) return matrix_norm(abs(x), ord, keepdims);
  const Array sizes = kind == 2 ? svdvals(x) : sum(abs(to_float(x)), kind == 1 ? -2 : -1);
  return with_matrix_axes(extreme("matrix_norm", ord > 0, sizes, -1, false), keepdims);
}

}  // namespace tindra::linalg
