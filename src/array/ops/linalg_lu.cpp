#include <algorithm>

#include "array/ops/linalg_support.h"
#include "tindra/linalg/lu.h"
#include "tindra/transforms.h"

namespace tindra::linalg {
namespace {

// The first `count` trades of rows on the way to each permutation of the (batch, m) `order`.
Array trades_towards(const Array& order, int64_t count) {
  // The carry is where each row of the result is now.
  const auto trade = [&](const Arrays& carry, const Arrays& inputs) {
    const Array &now = carry[0], &turn = inputs[0];
    const Array other = gather_axis(now, turn, 1);
    return Scanned{{where(now == turn, expand_dims(other, 1), now)}, {other}};
  };
  const Array trades = scan(trade, {order}, {positions({count}, 0)}, {.fuse = false}).outputs[0];
  return astype(matrix_transpose(trades), DType::Int32);
}

}  // namespace

LU lu_factor(const Array& x) {
  const Matrices matrices("lu_factor", x);
  const int64_t count = std::min(matrices.rows, matrices.columns);
  if (x.size() == 0)
    return {to_float(x), zeros(joined(matrices.batch, Shape{count}), DType::Int32)};
  const ir::Values factors = ir::lu(ir::slice_axis(matrices.stack, 2, 0, count));
  const Array order = array_of(factors[1]);
  ir::Value packed = factors[0];
  if (matrices.columns > count) {
    // The primitive takes no matrix that is wider than tall. The other columns all belong to U.
    const Array others =
        array_of(ir::slice_axis(matrices.stack, 2, count, matrices.columns - count));
    const Array sorted = take_along_axis(others, expand_dims(order, 2), 1, OutOfRange::Drop);
    packed = ir::concat({packed, ir::triangular_solve(packed, node_of(sorted), {.unit = true})}, 2);
  }
  return {matrices.unstacked(packed), matrices.unstacked(node_of(trades_towards(order, count)))};
}

}  // namespace tindra::linalg
