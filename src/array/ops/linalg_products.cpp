// Diagonals, and the products that are composed from others.
#include <algorithm>

#include "array/ops/linalg_support.h"

namespace tindra::linalg {
namespace {

Array diagonal_for(Name name, const Array& x, int64_t offset) {
  const Matrices matrices(name, x);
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

}  // namespace tindra::linalg
