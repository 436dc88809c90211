// Eigenvalues and singular values, and what follows from them.
#include <algorithm>
#include <limits>

#include "ops/linalg_support.h"
#include "tindra/transforms.h"

namespace tindra::linalg {
namespace {

// For each row, the sign of its largest element. Algorithms leave a vector's sign open, so this is
// what makes devices agree.
Array leading_signs(const Array& rows) {
  const Array fixed = stop_gradient(rows);
  const Array is_negative =
      reduce("", ir::Op::Max, fixed, -1, true) < -reduce("", ir::Op::Min, fixed, -1, true);
  return 1 - 2 * astype(is_negative, rows.dtype());
}

// The primitive takes no matrix that is wider than tall.
ir::Values tall_svd(const Matrices& x) {
  return ir::svd(x.rows < x.columns ? ir::matrix_transpose(x.stack) : x.stack);
}

// The share of the largest singular value at or below which one counts as zero.
Array relative_tolerance(Name name, const Matrices& x, const std::optional<Operand>& rtol) {
  const DType dtype = x.stack->dtype();
  const double epsilon = dtype == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                 : std::numeric_limits<float>::epsilon();
  const Operand given = rtol.value_or(epsilon * static_cast<double>(std::max(x.rows, x.columns)));
  if (broadcast_shapes(name, x.batch, given.shape()) != x.batch) {
    fail(name, ": received tolerances of shape ", given.shape(),
         ", expected one that broadcasts to ", x.batch);
  }
  return expand_dims(convert(name, given, dtype), -1);
}

Array are_significant(const Array& values, const Array& tolerance) {
  return values > tolerance * reduce("", ir::Op::Max, values, -1, true);
}

// The derivatives of singular vectors are not defined where values repeat, but this one is.
Array pseudo_inverse(const Array& x, const Array& tolerance) {
  const auto invert = [](const Arrays& in) {
    const auto [u, s, vh] = svd(in[0], false);
    const Array inverses = where(are_significant(s, in[1]), reciprocal(s), 0);
    return Arrays{matrix_transpose(matmul(u * expand_dims(inverses, -2), vh))};
  };
  const auto pull_back = [](const Arrays& in, const Arrays& cotangents) {
    const Array &a = in[0], &g = cotangents[0];
    const Array p = pseudo_inverse(a, in[1]), pt = matrix_transpose(p), gt = matrix_transpose(g);
    // The parts of these that lie outside the spaces of a's columns and rows count.
    const Array left = matmul(gt, matmul(p, pt)), right = matmul(pt, matmul(p, gt));
    // The size cancels, and keeps a third power of p out of the products.
    const Array top = reduce("", ir::Op::Max, abs(stop_gradient(p)), {-2, -1}, true);
    const Array size = where(top > 0, top, 1), b = a * size, q = p / size;
    return Arrays{left - matmul(b, matmul(q, left)) + right - matmul(right, matmul(q, b)) -
                      matmul(pt, matmul(g, pt)),
                  zeros_like(in[1])};
  };
  return custom_vjp(invert, pull_back)({x, tolerance})[0];
}

}  // namespace

Eigh eigh(const Array& x) {
  const Matrices matrices = square_matrices("eigh", x);
  const ir::Values results = ir::eigh(matrices.stack);
  const Array rows = matrices.unstacked(results[1]);
  return {matrices.unstacked(results[0]), matrix_transpose(rows * leading_signs(rows))};
}

Array eigvalsh(const Array& x) {
  const Matrices matrices = square_matrices("eigvalsh", x);
  return matrices.unstacked(ir::eigh(matrices.stack)[0]);
}

SVD svd(const Array& x, bool full_matrices) {
  const Matrices matrices("svd", x);
  const ir::Values results = tall_svd(matrices);
  const Array short_vectors = matrices.unstacked(results[2]), signs = leading_signs(short_vectors);
  Array long_vectors = matrices.unstacked(results[0]) * matrix_transpose(signs);
  if (full_matrices && matrices.rows != matrices.columns) {
    const Matrices found("svd", long_vectors);
    const ir::Value basis = ir::qr(found.stack, true)[0];
    const ir::Value others = ir::slice_axis(basis, 2, found.columns, found.rows - found.columns);
    long_vectors = concat({long_vectors, found.unstacked(others)}, -1);
  }
  const Array values = matrices.unstacked(results[1]);
  if (matrices.rows >= matrices.columns) return {long_vectors, values, short_vectors * signs};
  return {matrix_transpose(short_vectors * signs), values, matrix_transpose(long_vectors)};
}

Array svdvals(const Array& x) {
  const Matrices matrices("svdvals", x);
  return matrices.unstacked(tall_svd(matrices)[1]);
}

Array matrix_rank(const Array& x, const std::optional<Operand>& rtol) {
  const Array tolerance = relative_tolerance("matrix_rank", Matrices("matrix_rank", x), rtol);
  return sum(are_significant(svdvals(x), tolerance), -1);
}

Array pinv(const Array& x, const std::optional<Operand>& rtol) {
  return pseudo_inverse(to_float(x), relative_tolerance("pinv", Matrices("pinv", x), rtol));
}

}  // namespace tindra::linalg
