/// Products and factorisations.
#pragma once

#include <string_view>

#include "tindra/ops/arguments.h"

namespace tindra {

/// The matrix product over the last two axes; the others broadcast. A vector is a row on the left
/// and a column on the right, and that axis is absent from the result.
Array matmul(const Array& a, const Array& b);

/// Sums the products over `a_axes` of `a` paired with `b_axes` of `b`. The result has the other
/// axes of `a`, then those of `b`.
Array tensordot(const Array& a, const Array& b, const Axes& a_axes, const Axes& b_axes);
/// The same, over the last `count` axes of `a` and the first of `b`.
Array tensordot(const Array& a, const Array& b, std::int64_t count = 2);

/// Einstein summation as NumPy writes it, such as "...ij,jk->...ik". Operands are contracted from
/// left to right, each pair by one matrix product.
Array einsum(std::string_view subscripts, const Arrays& operands);

/// The Kronecker product: a copy of `b` for each element of `a`, times that element.
Array kron(const Array& a, const Array& b);

/// The shifts that `correlate` keeps: those of a whole overlap, as many as the longer vector has
/// elements, or all with any overlap.
enum class Overlap : std::uint8_t { Valid, Same, Full };
/// The dot product of two vectors at each shift, as floats.
Array correlate(const Array& a, const Array& b, Overlap mode = Overlap::Valid);

/// The Euclidean distance from each row of `a`, (..., m, d), to each of `b`, (..., n, d).
Array cdist(const Array& a, const Array& b);

/// Diagonal `k` of a matrix, or the square matrix that has a vector there and zeros elsewhere.
Array diag(const Array& x, std::int64_t k = 0);

/// These work on the matrices in the last two axes of an array, and the other axes broadcast. Those
/// that factor or solve take integers for float32. No value throws: what has no answer gives NaN or
/// an infinity.
namespace linalg {

/// Diagonal `offset`, which is above the main one if positive.
Array diagonal(const Array& x, std::int64_t offset = 0);
/// Its sum, typed as `sum` is.
Array trace(const Array& x, std::int64_t offset = 0, std::optional<DType> dtype = {});

/// The products of each element of one vector with each of another.
Array outer(const Array& a, const Array& b);
/// The cross product of the vectors of 3 elements along `axis`.
Array cross(const Array& a, const Array& b, std::int64_t axis = -1);
/// By repeated squaring, of the inverse if `n` is negative.
Array matrix_power(const Array& x, std::int64_t n);
/// The exponential of each real matrix. One whose 1-norm is above 2^32 gives NaN.
Array expm(const Array& x);

/// The lower triangular L with L L' = x, or L' if `upper`. It reads only that triangle of `x`, and
/// its gradient is symmetric. The triangle is NaN for a matrix that is not positive definite.
Array cholesky(const Array& x, bool upper = false);

struct TriangularOptions {
  bool lower = true;           ///< Which triangle of the matrix is read.
  bool transpose = false;      ///< Whether to solve a' x = b instead.
  bool unit_diagonal = false;  ///< Whether the diagonal is taken for ones, and not read.
};

/// The x with a x = b. In all three, `b` is a vector if it has one axis, and else matrices.
Array solve(const Array& a, const Array& b);
Array solve_triangular(const Array& a, const Array& b, const TriangularOptions& options = {});
/// The same, where `factor` is `cholesky(a, upper)`.
Array cho_solve(const Array& factor, const Array& b, bool upper = false);

Array inv(const Array& x);
/// Its gradient is the matrix of cofactors, at any rank.
Array det(const Array& x);

struct Slogdet {
  Array sign;       ///< -1, 0 or 1.
  Array logabsdet;  ///< The logarithm of the magnitude.
};

/// The determinant, in a form that does not overflow.
Slogdet slogdet(const Array& x);

struct QR {
  Array q;  ///< Orthonormal columns.
  Array r;  ///< Upper triangular.
};

/// Factors each (m, n) matrix of `x`. Q has min(m, n) columns, or m if `complete`. Unless `x` is
/// traced or differentiated, it is read and factored on the host at once.
QR qr(const Array& x, bool complete = false);

struct Eigh {
  Array eigenvalues;   ///< Ascending.
  Array eigenvectors;  ///< As columns, each with its largest element positive.
};

/// Decomposes symmetric matrices, of which they read the lower triangle. Gradients are symmetric.
Eigh eigh(const Array& x);
Array eigvalsh(const Array& x);

struct SVD {
  Array u;   ///< Orthonormal columns.
  Array s;   ///< The min(m, n) singular values, descending.
  Array vh;  ///< Orthonormal rows.
};

/// With `full_matrices`, `u` and `vh` are square.
SVD svd(const Array& x, bool full_matrices = true);
Array svdvals(const Array& x);

/// A singular value of at most `rtol` times the largest counts as zero. `rtol` broadcasts to the
/// batch, and by default is max(m, n) times the type's epsilon.
Array matrix_rank(const Array& x, const std::optional<Operand>& rtol = {});
Array pinv(const Array& x, const std::optional<Operand>& rtol = {});

/// The norm of any order over `axes`; that of order 0 counts the elements that are not zero. Its
/// gradient at a zero vector is zero.
Array vector_norm(const Array& x, const Axes& axes = {}, bool keepdims = false, double ord = 2);

enum class MatrixNorm : std::uint8_t { Frobenius, Nuclear };

Array matrix_norm(const Array& x, MatrixNorm ord = MatrixNorm::Frobenius, bool keepdims = false);
/// The largest sum of a column's magnitudes for 1, singular value for 2, and sum of a row's
/// magnitudes for infinity. Their negatives give the least.
Array matrix_norm(const Array& x, double ord, bool keepdims = false);

}  // namespace linalg
}  // namespace tindra
