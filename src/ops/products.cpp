#include <algorithm>

#include "ops/complex.h"
#include "tindra/convolution.h"
#include "tindra/linalg.h"

namespace tindra {

namespace {

// Two matrices, or two equal stacks of them.
Array product(const Array& a, const Array& b) {
  const DType dtype = common_type(a, b);
  if (is_complex(dtype)) {
    return complex_ops::bilinear("matmul", a, b,
                                 [](const Array& x, const Array& y) { return product(x, y); });
  }
  const DType working = dtype == DType::Bool ? DType::Int32 : dtype;
  return astype(array_of(ir::matmul(node_of(astype(a, working)), node_of(astype(b, working)))),
                dtype);
}

}  // namespace

Array matmul(const Array& a, const Array& b) {
  const auto refuse = [&](Name expected) {
    fail("matmul: received shapes ", a.shape(), " and ", b.shape(), ", expected ", expected);
  };
  if (a.ndim() == 0 || b.ndim() == 0) refuse("no scalar");
  const Shape left = a.ndim() == 1 ? Shape{1, a.size()} : a.shape();
  const Shape right = b.ndim() == 1 ? Shape{b.size(), 1} : b.shape();
  const int64_t m = left[left.size() - 2];
  const int64_t k = left.back();
  const int64_t n = right.back();
  if (right[right.size() - 2] != k) refuse("as many columns in the first as rows in the second");

  const Shape right_batch = part(right, 0, right.size() - 2);
  const Shape batch = broadcast_shapes("matmul", part(left, 0, left.size() - 2), right_batch);
  Shape shape = batch;
  if (a.ndim() > 1) shape.push_back(m);
  if (b.ndim() > 1) shape.push_back(n);
  check_shape("matmul", shape);

  const int64_t count = element_count(batch);
  // One tall product is faster than a stack, and its gradient needs no sum over the stack.
  if (element_count(right_batch) == 1) {
    return reshape(product(reshape(a, {count * m, k}), reshape(b, {k, n})), shape);
  }
  // A stack of dot products is too thin for a matrix kernel.
  if (const DType dtype = common_type(a, b); m == 1 && n == 1 && is_floating(dtype)) {
    const Array rows = reshape(astype(a, dtype), joined(part(left, 0, left.size() - 2), Shape{k}));
    return reshape(sum(rows * reshape(astype(b, dtype), joined(right_batch, Shape{k})), -1), shape);
  }
  const auto stacked = [&](const Array& x, const Shape& matrix) {
    return reshape(broadcast_to(x, joined(batch, matrix)), with_leading(count, matrix));
  };
  return reshape(product(stacked(a, {m, k}), stacked(b, {k, n})), shape);
}

Array tensordot(const Array& a, const Array& b, const Axes& a_axes, const Axes& b_axes) {
  const Integers a_summed = resolve_axes("tensordot", a_axes, a.shape().size());
  const Integers b_summed = resolve_axes("tensordot", b_axes, b.shape().size());
  const Shape summed = extents(a.shape(), a_summed);
  if (summed != extents(b.shape(), b_summed)) {
    fail("tensordot: received axes ", a_summed, " of ", a.shape(), " and ", b_summed, " of ",
         b.shape(), ", expected equal extents");
  }
  const Integers a_kept = other_axes(a_summed, a.shape().size());
  const Integers b_kept = other_axes(b_summed, b.shape().size());
  const Shape rows = extents(a.shape(), a_kept);
  const Shape columns = extents(b.shape(), b_kept);
  check_shape("tensordot", joined(rows, columns));
  const int64_t k = element_count(summed);
  const Array left = reshape(permute_dims(a, joined(a_kept, a_summed)), {element_count(rows), k});
  const Array right =
      reshape(permute_dims(b, joined(b_summed, b_kept)), {k, element_count(columns)});
  return reshape(product(left, right), joined(rows, columns));
}

Array tensordot(const Array& a, const Array& b, int64_t count) {
  const int most = std::min(a.ndim(), b.ndim());
  if (count < 0 || count > most) {
    fail("tensordot: received ", count, " axes to sum over, expected from 0 to ", most);
  }
  return tensordot(a, b, part(other_axes({}, a.shape().size()), a.ndim() - count),
                   other_axes({}, count));
}

Array kron(const Array& a, const Array& b) {
  Shape outer, inner, shape;
  for (int axis = -std::max(a.ndim(), b.ndim()); axis < 0; ++axis) {
    const int64_t m = -axis > a.ndim() ? 1 : a.shape().end()[axis];
    const int64_t n = -axis > b.ndim() ? 1 : b.shape().end()[axis];
    extend(outer, {m, 1});
    extend(inner, {1, n});
    shape.push_back(m * n);
  }
  return reshape(reshape(a, outer) * reshape(b, inner), shape);
}

Array correlate(const Array& a, const Array& b, Overlap mode) {
  if (a.ndim() != 1 || b.ndim() != 1 || a.size() == 0 || b.size() == 0) {
    fail("correlate: received shapes ", a.shape(), " and ", b.shape(),
         ", expected two vectors that are not empty");
  }
  if (a.size() < b.size()) return flip(correlate(b, a, mode));
  const int64_t n = b.size();
  nn::Sliding sliding;
  if (mode == Overlap::Same) sliding.padding.widths = {{n / 2, (n - 1) / 2}};
  if (mode == Overlap::Full) sliding.padding.widths = {{n - 1, n - 1}};
  const DType dtype = float_type(common_type(a, b));
  const Array signal = reshape(astype(a, dtype), {1, -1, 1});
  return reshape(nn::conv(signal, reshape(astype(b, dtype), {n, 1, 1}), sliding), {-1});
}

Array cdist(const Array& a, const Array& b) {
  if (a.ndim() < 2 || b.ndim() < 2 || a.shape().back() != b.shape().back()) {
    fail("cdist: received shapes ", a.shape(), " and ", b.shape(),
         ", expected (..., m, d) and (..., n, d)");
  }
  // With the coordinates before the last axis, short ones fill a vector too.
  return linalg::vector_norm(expand_dims(a, -1) - expand_dims(matrix_transpose(b), -3), -2);
}

Array diag(const Array& x, int64_t k) {
  if (x.ndim() == 2) return linalg::diagonal(x, k);
  if (x.ndim() != 1) fail("diag: received shape ", x.shape(), ", expected a vector or a matrix");
  const Array zero = zeros({}, x.dtype());
  const Array row =
      pad(x, {{std::max<int64_t>(k, 0), -std::min<int64_t>(k, 0)}}, PadMode::Constant, zero);
  return where(eye(row.size(), {}, k, DType::Bool), row, zero);
}

}  // namespace tindra
