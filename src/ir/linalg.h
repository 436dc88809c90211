// The primitives of dense linear algebra. Each operand and result has a first axis of independent
// problems, which the shapes below leave out. Operands are floats. No node has an empty operand:
// these functions give constants instead.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// The lower triangular L with L L' = x, from the lower triangle of the (n, n) `x`. Unless `x` is
// positive definite, all of L's triangle is NaN.
Value cholesky(const Value& x);

// The attributes of a TriangularSolve.
struct Triangle {
  bool lower = true;       // Which triangle of the operand is read.
  bool transpose = false;  // Whether the system is that of its transpose.
  bool unit = false;       // Whether its diagonal is taken for ones, and not read.

  // Whether the first unknown is found first.
  [[nodiscard]] bool runs_forwards() const { return lower != transpose; }
  void describe(Fields& fields) const;
};

// The x with a x = b, for an (n, n) `a` and an (n, k) `b`.
Value triangular_solve(const Value& a, const Value& b, Triangle triangle);

// Elimination with row pivoting of an (m, n) `x`, with m >= n. The results are:
//   (m, n)     U on and above the diagonal, and below it L, whose own diagonal is ones
//   (m) int64  the row of `x` that each row of L U is
//   ()         the sign of that permutation
// A column with no pivot leaves a zero on U's diagonal.
Values lu(const Value& x);

struct QrMode {
  bool complete;
  void describe(Fields& fields) const { fields.number("complete", complete); }
};

// The (m, w) Q and the (w, n) R of an (m, n) `x`, by Householder reflections with LAPACK's signs.
// w is min(m, n), or m if `complete`.
Values qr(const Value& x, bool complete);

// The (n) ascending eigenvalues of a symmetric matrix, and its (n, n) eigenvectors as rows, from
// the lower triangle of `x`.
Values eigh(const Value& x);

// The (m, n) U, the (n) descending singular values and the (n, n) V' of `x`, with m >= n.
Values svd(const Value& x);

// Throws unless a node for which `is_linalg` holds is well formed.
void verify_linalg(const Node& node);

}  // namespace tindra::ir
