#pragma once

#include "tindra/ops/sorting.h"

namespace tindra {

// `unique` for the rows of a matrix, ordered by their first column, then their second, and so on.
// It can be traced, since there are always `size` results: those past the distinct rows are the
// first row again, with a count of 0.
Unique distinct_rows(const Array& matrix, std::int64_t size);

}  // namespace tindra
