#include "nn/exact.h"

#include "ops/support.h"

namespace tindra::nn {

Array exact_integers(const Array& x, DType dtype, const std::string& what) {
  if (x.dtype() == dtype || x.dtype() == DType::Bool) return astype(x, dtype);
  const Array whole = astype(x, dtype);
  const Array is_kept = (astype(whole, x.dtype()) == x) & ((whole < 0) == (x < 0));
  const std::string complaint =
      cat(what,
          is_floating(x.dtype()) ? " must be whole numbers, but one is NaN, masked, a "
                                   "fraction or beyond the range of "
                                 : " must fit in ",
          dtype);
  // The check gives zeros. Adding them keeps it in every program that uses the result.
  return whole + astype(array_of(ir::require(node_of(is_kept), complaint)), dtype);
}

}  // namespace tindra::nn
