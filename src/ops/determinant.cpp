// Determinants, from the pivots of an LU factorisation.
#include "ops/linalg_support.h"
#include "ops/precision.h"
#include "tindra/numeric.h"
#include "tindra/transforms.h"

namespace tindra::linalg {
namespace {

// The determinant is the product of all these.
struct Pivots {
  Array sign;
  Array values;
};

Pivots pivots_of(Name name, const Array& x) {
  const Matrices matrices = square_matrices(name, x);
  const ir::Values lu = ir::lu(matrices.stack);
  return {matrices.unstacked(lu[2]), diagonal(matrices.unstacked(lu[0]))};
}

Array product_of(const Pivots& pivots) { return pivots.sign * prod(pivots.values, -1); }

// The most rows that are expanded by minors, and so the order of derivative that any rank has.
constexpr int64_t kExpanded = 3;

// Of a (batch, n, n) stack with n from 1 to kExpanded.
Array by_minors(const Array& a) {
  const Arrays rows = unstack(a, 1);
  if (rows.size() == 3) return vecdot(rows[0], cross(rows[1], rows[2]));
  const Arrays first = unstack(rows.front(), 1), last = unstack(rows.back(), 1);
  return rows.size() == 1 ? first[0] : first[0] * last[1] - first[1] * last[0];
}

// The (batch, n) rows and columns of the pivots, if each is the largest element left, and then the
// pivots. Unlike those from swaps of rows alone, they end in all the zeros.
Arrays complete_pivots(const Array& stack) {
  const int64_t count = stack.shape()[0], n = stack.shape()[1];
  const auto eliminate = [=](const Arrays& carry, const Arrays&) {
    const Array &a = carry[0], &is_left = carry[1];
    const Array sizes = reshape(where(is_left, abs(a), -1), {count, n * n});
    const Array place = reshape(astype(argmax(sizes, 1), DType::Int64), {count, 1, 1});
    const Array i = floor_divide(place, n), j = place % n;
    const Array row = take_along_axis(a, i, 1, OutOfRange::Drop);
    const Array column = take_along_axis(a, j, 2, OutOfRange::Drop);
    const Array pivot = take_along_axis(row, j, 2, OutOfRange::Drop);
    const Array is_other = (positions(a.shape(), 1) != i) & (positions(a.shape(), 2) != j);
    return Scanned{{a - column / where(pivot == 0, 1, pivot) * row, is_left & is_other},
                   {reshape(i, {count}), reshape(j, {count}), reshape(pivot, {count})}};
  };
  Arrays found =
      scan(eliminate, {stack, ones(stack.shape(), DType::Bool)}, {}, {.length = n, .fuse = false})
          .outputs;
  for (Array& each : found) each = matrix_transpose(each);
  return found;
}

// How many pairs of each of the (batch, n) `orders` are out of order.
Array inversions(const Array& orders) {
  return count_nonzero(triu(expand_dims(orders, 2) > expand_dims(orders, 1), 1), {1, 2});
}

// A formula for the determinants of a stack that is smooth at any rank, as the factors are not. The
// pivots that may vanish are gathered in a corner, whose Schur complement is expanded by minors.
Array smooth_determinant(const Array& stack) {
  const int64_t lead = stack.shape()[1] - kExpanded;
  if (lead <= 0) return by_minors(stack);
  const Arrays found = complete_pivots(stop_gradient(stack));
  const Array by_rows = take_along_axis(stack, expand_dims(found[0], 2), 1, OutOfRange::Drop);
  const Array sorted = take_along_axis(by_rows, expand_dims(found[1], 1), 2, OutOfRange::Drop);
  const Arrays halves = split_at(sorted, {lead}, 1);
  const Arrays top = split_at(halves[0], {lead}, 2), bottom = split_at(halves[1], {lead}, 2);

  const Array is_flat = unstack(found[2], 1)[lead - 1] == 0;
  const Array block = where(expand_dims(is_flat, {1, 2}), eye(lead, {}, 0, stack.dtype()), top[0]);
  const Array corner = bottom[1] - matmul(bottom[0], solve(block, top[1]));
  // The block's size is handed to the corner, as either determinant alone may be out of range.
  const Pivots pivots = pivots_of("det", block);
  const Array bits = round(sum(log2(abs(stop_gradient(pivots.values))), 1, true) / kExpanded);
  const int most = is_single(stack) ? 126 : 1022;
  const Array size = ldexp(ones_like(bits), astype(clip(bits, -most, most), DType::Int32));
  const Array value =
      product_of({pivots.sign, concat({pivots.values, repeat(1 / size, {kExpanded}, 1)}, 1)}) *
      by_minors(corner * expand_dims(size, 1));
  const Array is_odd = (inversions(found[0]) + inversions(found[1])) % 2 == 1;
  return where(is_flat, 0, where(is_odd, -value, value));
}

}  // namespace

Array det(const Array& x) {
  const Matrices matrices = square_matrices("det", x);
  if (x.size() == 0) return product_of(pivots_of("det", x));
  const InheritedDevice device(x);
  const Array value = rounded_once(array_of(matrices.stack), [](const Array& stack) {
    return refined(smooth_determinant(stack), product_of(pivots_of("det", stack)));
  });
  return matrices.unstacked(node_of(value));
}

Slogdet slogdet(const Array& x) {
  const Pivots pivots = pivots_of("slogdet", x);
  const Array signs = sign(stop_gradient(pivots.values));
  return {pivots.sign * reduce("slogdet", ir::Op::Mul, signs, -1, false),
          sum(log(abs(pivots.values)), -1)};
}

}  // namespace tindra::linalg
