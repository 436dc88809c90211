// Factorisations of a few large matrices, through the vendor's LAPACK.
#pragma once

#include "backends/gpu/driver.h"
#include "ir/op.h"

namespace tindra::gpu {

// The attributes of a Factorise, which calls LAPACK's routine for `op` on each matrix of its
// operand. Every matrix is column-major, so its shape is (count, columns, rows). The results are:
//   Cholesky  the factor, over the lower triangle
//   Lu        L and U, the order of the rows, and its sign
//   Qr        R above the diagonal, and the first `width` columns of Q
//   Eigh      the eigenvectors, from the upper triangle, and the eigenvalues
//   Svd       scratch, U, the singular values, and V if `is_polar`, else its transpose
// and last an int32 for each matrix, which is not zero if the routine failed.
struct Factorisation {
  ir::Op op;
  std::int64_t width = 0;
  bool is_polar = false;

  void describe(ir::Fields& fields) const {
    fields.number("op", static_cast<std::int64_t>(op));
    fields.number("width", width);
    fields.number("is_polar", is_polar);
  }
};

// Those that turn the primitives into Factorise, and its own.
std::vector<backend::Implementation> vendor_factorisations(Driver& driver);

}  // namespace tindra::gpu
