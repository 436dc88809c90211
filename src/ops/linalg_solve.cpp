// Cholesky factors and linear systems.
#include "ops/linalg_support.h"
#include "transforms/linalg/formula.h"

namespace tindra::linalg {
namespace {

using Solver = FunctionRef<ir::Value(const ir::Value& a, const ir::Value& b)>;

// Calls `solver` on two stacks. Right-hand sides that share a matrix become more columns of one
// problem, so the matrix is neither copied nor factored again.
Array solve_with(Name name, const Array& a, const Array& b, Solver solver) {
  const DType dtype = float_type(common_type(a, b));
  const Matrices left = square_matrices(name, astype(a, dtype));
  const bool is_vector = b.ndim() == 1;
  if (b.ndim() == 0 || b.shape()[is_vector ? 0 : b.ndim() - 2] != left.rows) {
    fail(name, ": received shapes ", a.shape(), " and ", b.shape(),
         ", expected the second to be a vector of ", left.rows, " or matrices of as many rows");
  }
  const Array columns = astype(is_vector ? expand_dims(b, 1) : b, dtype);
  const Matrices right(name, columns);
  const Shape batch = broadcast_shapes(name, left.batch, right.batch);
  const Shape shape = joined(batch, Shape{left.rows, right.columns});
  check_shape(name, shape);

  const Shape own = joined(Shape(batch.size() - left.batch.size(), 1), left.batch);
  Integers problems, sides;
  for (int64_t axis = 0; axis < std::ssize(batch); ++axis)
    (own[axis] == batch[axis] ? problems : sides).push_back(axis);
  sides.push_back(std::ssize(batch) + 1);
  const Integers order = joined(problems, Integers{std::ssize(batch)}, sides);
  const Array arranged = permute_dims(broadcast_to(columns, shape), order);
  const Shape stack{element_count(own), left.rows, element_count(extents(shape, sides))};
  const Array solved = array_of(solver(left.stack, node_of(reshape(arranged, stack))));
  const Array x = moveaxis(reshape(solved, arranged.shape()), other_axes({}, order.size()), order);
  return is_vector ? squeeze(x, -1) : x;
}

ir::Value solve_by_lu(const ir::Value& a, const ir::Value& b) {
  using namespace transforms::formula;
  if (b->size() == 0) return b;
  const ir::Values lu = ir::lu(a);
  const ir::Value y = ir::triangular_solve(lu[0], rows_at(b, as_column(lu[1])), {.unit = true});
  return ir::triangular_solve(lu[0], y, {.lower = false});
}

}  // namespace

Array cholesky(const Array& x, bool upper) {
  const Matrices matrices = square_matrices("cholesky", x);
  const auto turned = [&](const ir::Value& a) { return upper ? ir::matrix_transpose(a) : a; };
  return matrices.unstacked(turned(ir::cholesky(turned(matrices.stack))));
}

Array solve_triangular(const Array& a, const Array& b, const TriangularOptions& options) {
  return solve_with("solve_triangular", a, b, [&](const ir::Value& left, const ir::Value& right) {
    return ir::triangular_solve(left, right,
                                {options.lower, options.transpose, options.unit_diagonal});
  });
}

Array cho_solve(const Array& factor, const Array& b, bool upper) {
  return solve_with("cho_solve", factor, b, [&](const ir::Value& left, const ir::Value& right) {
    const ir::Value half = ir::triangular_solve(left, right, {!upper, upper});
    return ir::triangular_solve(left, half, {!upper, !upper});
  });
}

Array solve(const Array& a, const Array& b) { return solve_with("solve", a, b, &solve_by_lu); }

Array inv(const Array& x) {
  const Matrices matrices = square_matrices("inv", x);
  const Array ones = eye(matrices.rows, {}, 0, matrices.stack->dtype());
  return matrices.unstacked(
      solve_by_lu(matrices.stack, ir::broadcast(node_of(ones), matrices.stack->shape())));
}

}  // namespace tindra::linalg
