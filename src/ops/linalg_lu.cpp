#include <algorithm>

#include "ops/linalg_support.h"
#include "tindra/linalg/lu.h"
#include "tindra/transforms.h"

namespace tindra::linalg {
namespace {

// The first `count` trades of rows on the way to each permutation of the (batch, m) `order`. Each
// takes a row out of its cycle, so row i trades with the next one in its cycle that is not before
// i. That is found by strides of 1, 2, 4 and so on, longest first (binary lifting).
Array trades_towards(const Array& order, int64_t count) {
  const auto at = [](const Array& table, const Array& rows) {
    return take_along_axis(table, rows, 1, OutOfRange::Drop);
  };
  Arrays ends{order}, greatest{order};  // Where a stride ends, and the greatest row on its way.
  for (int64_t stride = 2; stride < count; stride *= 2) {
    greatest.push_back(maximum(greatest.back(), at(greatest.back(), ends.back())));
    ends.push_back(at(ends.back(), ends.back()));
  }
  const Array own = positions({order.shape()[0], count}, 1);
  Array row = own;
  for (std::size_t i = ends.size(); i-- > 0;)
    row = where(at(greatest[i], row) < own, at(ends[i], row), row);
  return astype(at(order, row), DType::Int32);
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
