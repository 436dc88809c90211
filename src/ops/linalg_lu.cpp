#include <algorithm>

#include "ops/linalg_support.h"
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

// The packed factors of a (batch, m, n) `x` with m >= n. The primitive has a derivative only if
// m = n, so this supplies one. `order` is the primitive's own permutation.
Array packed_factors(const Array& x, const Array& order) {
  const auto factor = [](const Arrays& in) { return Arrays{array_of(ir::lu(node_of(in[0]))[0])}; };
  const int64_t n = x.shape()[2];
  if (x.shape()[1] == n) return factor({x})[0];
  const auto pull_back = [n](const Arrays& in, const Arrays& cotangents) {
    const Arrays f = split_at(packed_factors(in[0], in[1]), {n}, 1);
    const Arrays g = split_at(cotangents[0], {n}, 1);
    const auto over_ut = [&](const Array& b) {
      return matrix_transpose(solve_triangular(f[0], matrix_transpose(b), {.lower = false}));
    };
    // The rows below the square are those of x times the inverse of U.
    const Array below = over_ut(g[1]), for_u = g[0] - matmul(matrix_transpose(f[1]), below);
    const Array inner = triu(matmul(for_u, matrix_transpose(triu(f[0])))) +
                        tril(g[0] + matmul(matrix_transpose(tril(f[0], -1)), g[0]), -1);
    const Array square =
        solve_triangular(f[0], over_ut(inner), {.transpose = true, .unit_diagonal = true});
    const Array rows = expand_dims(argsort(in[1], 1), 2);
    return Arrays{take_along_axis(concat({square, below}, 1), rows, 1, OutOfRange::Drop), in[1]};
  };
  return custom_vjp(factor, pull_back)({x, order})[0];
}

}  // namespace

LU lu_factor(const Array& x) {
  const Matrices matrices("lu_factor", x);
  const int64_t count = std::min(matrices.rows, matrices.columns);
  if (x.size() == 0)
    return {to_float(x), zeros(joined(matrices.batch, Shape{count}), DType::Int32)};
  const Array left = array_of(ir::slice_axis(matrices.stack, 2, 0, count));
  const Array order = array_of(ir::lu(node_of(stop_gradient(left)))[1]);
  ir::Value packed = node_of(packed_factors(left, order));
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
