// Diagonals, and the products that are composed from others.
#include <algorithm>

#include "ops/linalg_support.h"

namespace tindra::linalg {
namespace {

Array diagonal_for(Name name, const Array& x, int64_t offset) {
  const MatrixShape matrices(name, x);
  const int64_t m = matrices.rows, n = matrices.columns;
  offset = std::clamp(offset, -m, n);
  const int64_t row = std::max<int64_t>(-offset, 0), column = std::max<int64_t>(offset, 0);
  const Array flat = reshape(x, joined(matrices.batch, Shape{m * n}));
  return array_of(ir::slice_axis(node_of(flat), matrices.batch.size(), row * n + column,
                                 std::min(m - row, n - column), n + 1));
}

}  // namespace

Array diagonal(const Array& x, int64_t offset) { return diagonal_for("diagonal", x, offset); }

Array trace(const Array& x, int64_t offset, std::optional<DType> dtype) {
  return sum(diagonal_for("trace", x, offset), -1, false, dtype);
}

Array outer(const Array& a, const Array& b) {
  if (a.ndim() != 1 || b.ndim() != 1)
    fail("outer: received shapes ", a.shape(), " and ", b.shape(), ", expected two vectors");
  return expand_dims(a, 1) * b;
}

Array cross(const Array& a, const Array& b, int64_t axis) {
  const auto rank = static_cast<int64_t>(broadcast_shapes("cross", a.shape(), b.shape()).size());
  const int64_t from_end = static_cast<int64_t>(resolve_axis("cross", axis, rank)) - rank;
  for (const Array& x : {a, b}) {
    if (x.ndim() + from_end >= 0 && x.shape()[x.ndim() + from_end] == 3) continue;
    fail("cross: received shapes ", a.shape(), " and ", b.shape(),
         ", expected 3 elements in both along axis ", axis);
  }
  const Arrays u = split(a, 3, from_end), v = split(b, 3, from_end);
  return concat({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
                from_end);
}

Array matrix_power(const Array& x, int64_t n) {
  const auto matrices = square_matrices<MatrixShape>("matrix_power", x);
  if (n == 0) {
    const InheritedDevice device(x);
    return broadcast_to(eye(matrices.rows, {}, 0, x.dtype()), x.shape());
  }
  std::optional<Array> product;
  for (Array power = n < 0 ? inv(x) : x;; power = matmul(power, power)) {
    if (n % 2 != 0) product = product ? matmul(*product, power) : power;
    n /= 2;
    if (n == 0) return product.value_or(power);
  }
}

}  // namespace tindra::linalg
