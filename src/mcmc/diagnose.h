// Diagnostics of draws that are already in host memory.
#pragma once

#include <cstdint>

#include "tindra/mcmc/diagnostics.h"

namespace tindra::mcmc {

// The `elements` of a draw are adjacent, and strides count elements. Without `all`, only r_hat,
// ess_bulk and ess_tail are computed, and the rest are NaN.
std::vector<Statistics> summarise(const void* first, DType dtype, std::int64_t chains,
                                  std::int64_t draws, std::int64_t elements,
                                  std::int64_t chain_stride, std::int64_t draw_stride, bool all);

}  // namespace tindra::mcmc
