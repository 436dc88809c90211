// Products, and `tindra.linalg`.
#include "table.h"

namespace tindra::python::docstrings {
namespace {

constexpr Text kRight =
    "b: The right-hand sides. It is a vector if it has one axis, and otherwise matrices of "
    "columns.";
constexpr Text kRtol =
    "rtol: A singular value of at most this share of the largest counts as zero. By default it is "
    "the longer side times the type's epsilon.";

}  // namespace

Table linalg() {
  return {
      {"matmul",
       "The matrix product over the last two axes, `x1 @ x2`. The other axes broadcast.",
       {"x1: Matrices, or a vector, which is taken as a row.",
        "x2: Matrices, or a vector, which is taken as a column."}},
      {"vecdot",
       "The dot product of vectors that lie along an axis. The other axes broadcast.",
       {"x1: An array, which is conjugated if it is complex.",
        "x2: Another, with the same extent along `axis`.", "axis: The axis of the vectors."}},
      {"tensordot",
       "Sums products over pairs of axes. The result has the other axes of `x1`, and then those of "
       "`x2`.",
       {"x1: An array.", "x2: Another.",
        "axes: A number n, for the last n axes of `x1` and the first n of `x2`, or a list of axes "
        "for each."}},
      {"einsum",
       "Einstein summation, as in NumPy. The operands are contracted from left to right, each pair "
       "by one matrix product.",
       {"subscripts: A label for each axis, such as \"...ij,jk->...ik\".",
        "operands: The arrays."}},
      {"kron",
       "The Kronecker product: a copy of `b` for each element of `a`, times that element.",
       {"a: An array.", "b: Another."}},
      {"correlate",
       "The dot product of two vectors at each shift, as floats.",
       {"a: A vector.", "v: Another.",
        "mode: \"valid\" keeps the shifts with a whole overlap, \"same\" as many as the longer "
        "vector has elements, and \"full\" all with any overlap."}},
      {"cdist",
       "The Euclidean distance from each row of `a` to each row of `b`, as `(..., m, n)`.",
       {"a: Points, as `(..., m, d)`.", "b: Points, as `(..., n, d)`."}},
      {"cholesky",
       "The lower triangular `L` for which `L @ L.mT` is `x`. The triangle is NaN for a matrix "
       "that is not positive definite. The gradient is symmetric.",
       {"x: Symmetric matrices, of which only the factor's own triangle is read.",
        "upper: Whether to give `L.mT` instead."}},
      {"solve",
       "The `x` for which `x1 @ x` is `x2`. A singular matrix gives infinities or NaN.",
       {"x1: Square matrices.",
        "x2: The right-hand sides. It is a vector if it has one axis, and otherwise matrices of "
        "columns."}},
      {"solve_triangular",
       "The `x` for which `a @ x` is `b`, where `a` is triangular.",
       {"a: Square matrices, of which only one triangle is read.", kRight,
        "lower: Whether that is the lower triangle.",
        "transpose: Whether to solve with `a.mT` instead.",
        "unit_diagonal: Whether the diagonal is taken to be ones, and is not read."}},
      {"cho_solve",
       "The `x` for which `a @ x` is `b`, given the Cholesky factor of `a`.",
       {"factor: The result of `cholesky(a, upper=upper)`.", kRight,
        "upper: Whether the factor is upper triangular."}},
      {"inv", "The inverse of each matrix. A singular one gives infinities or NaN.", {kSquare}},
      {"det",
       "The determinant of each matrix. `slogdet` gives one that would overflow.",
       {kSquare}},
      {"lu_factor",
       "Factors each matrix by elimination with row pivoting, and returns `(lu, pivots)` as SciPy "
       "does. `lu` has U on and above the diagonal, and L below it. Row `i` was swapped with row "
       "`pivots[i]`.",
       {kMatrices}},
      {"eigvalsh",
       "The eigenvalues of each symmetric matrix, in ascending order.",
       {"x: Symmetric matrices, of which only the lower triangle is read."}},
      {"svdvals", "The singular values of each matrix, in descending order.", {kMatrices}},
      {"matrix_rank",
       "The number of singular values of each matrix that are not negligible.",
       {kMatrices, kRtol}},
      {"pinv", "The pseudo-inverse of each matrix.", {kMatrices, kRtol}},
      {"vector_norm",
       "The norm of the elements along some axes. Its gradient at a zero vector is zero.",
       {kX, kAxes, kKeepdims,
        "ord: The order, which may be any number or an infinity. Order 0 counts the elements that "
        "are not zero."}},
      {"matrix_norm",
       "The norm of each matrix.",
       {kMatrices, kKeepdims,
        "ord: \"fro\" is the Frobenius norm and \"nuc\" the sum of the singular values. 1 is the "
        "largest sum of a column's magnitudes, 2 the largest singular value, and infinity the "
        "largest sum of a row's magnitudes. Their negatives give the smallest."}},
      {"outer",
       "The matrix of the products of each element of one vector with each of another.",
       {"x1: The vector for the rows.", "x2: The vector for the columns."}},
      {"cross",
       "The cross product of vectors of three elements.",
       {"x1: An array.", "x2: Another, which broadcasts with `x1`.",
        "axis: The axis of the vectors."}},
      {"matrix_power",
       "Each matrix to an integer power, by repeated squaring.",
       {kSquare, "n: The power. A negative one is a power of the inverse."}},
      {"expm",
       "The exponential of each real matrix. One whose 1-norm is above 2^32 gives NaN.",
       {kSquare}},
      {"diagonal",
       "A diagonal of each matrix.",
       {kMatrices,
        "offset: Which diagonal: 0 is the main one, and positive numbers are above it."}},
      {"trace",
       "The sum of a diagonal of each matrix.",
       {kMatrices, "offset: Which diagonal: 0 is the main one, and positive numbers are above it.",
        kTotalType}},
  };
}

}  // namespace tindra::python::docstrings
