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

namespace linalg {

struct QR {
  Array q;  ///< Orthonormal columns.
  Array r;  ///< Upper triangular.
};

/// Factors each (m, n) matrix of `x`. Q has min(m, n) columns, or m if `complete`. It reads `x` and
/// runs LAPACK on the host, so `x` cannot be traced or differentiated.
QR qr(const Array& x, bool complete = false);

}  // namespace linalg
}  // namespace tindra
