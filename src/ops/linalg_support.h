// What the functions of tindra::linalg share: between arrays of matrices and the primitives'
// stacks.
#pragma once

#include "ir/linalg.h"
#include "ops/support.h"
#include "tindra/linalg.h"

namespace tindra::linalg {

// The matrices in the last two axes of an array.
struct MatrixShape {
  // Throws unless `x` has two axes or more.
  MatrixShape(Name name, const Array& x) {
    if (x.ndim() < 2) fail(name, ": received shape ", x.shape(), ", expected at least two axes");
    batch = part(x.shape(), 0, x.shape().size() - 2);
    rows = x.shape()[batch.size()];
    columns = x.shape().back();
  }

  Shape batch;
  int64_t rows = 0;
  int64_t columns = 0;
};

// The same as an operand of a factorisation, which must be real.
struct Matrices : MatrixShape {
  Matrices(Name name, const Array& x) : MatrixShape(name, x) {
    require_real(name, x.dtype());
    stack = node_of(reshape(to_float(x), {element_count(batch), rows, columns}));
  }

  // A primitive's result, with the batch's axes in place of its first.
  [[nodiscard]] Array unstacked(const ir::Value& result) const {
    return reshape(array_of(result), joined(batch, without_leading(result->shape())));
  }

  ir::Value stack;  // As floats, with one axis for the batch.
};

template <class Kind = Matrices>
Kind square_matrices(Name name, const Array& x) {
  Kind matrices(name, x);
  if (matrices.rows != matrices.columns) {
    fail(name, ": received shape ", x.shape(), ", expected square matrices in the last two axes");
  }
  return matrices;
}

}  // namespace tindra::linalg
