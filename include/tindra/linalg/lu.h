/// The LU factorisation, in LAPACK's form.
#pragma once

#include "tindra/array.h"

namespace tindra::linalg {

struct LU {
  Array lu;      ///< U on and above the diagonal, and below it L, whose own diagonal is ones.
  Array pivots;  ///< min(m, n) of int32. L U is `x` after row i trades with `pivots[i]`, in turn.
};

/// Factors each (m, n) matrix of `x` by elimination with row pivoting.
LU lu_factor(const Array& x);

}  // namespace tindra::linalg
