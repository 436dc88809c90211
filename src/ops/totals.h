#pragma once

#include "ops/support.h"

namespace tindra {

// The type that sums of the elements of `x` are kept in, so that those of narrow integers and
// counts of bools do not wrap.
inline DType total_type(const Array& x) {
  if (is_floating(x.dtype())) return x.dtype();
  if (x.dtype() == DType::Bool) return position_type(x.size());
  return is_unsigned(x.dtype()) ? DType::UInt64 : DType::Int64;
}

}  // namespace tindra
