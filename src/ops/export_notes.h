// What slices and paddings do differently while this thread traces a function for an export.
#pragma once

#include <vector>

#include "tindra/ops.h"

namespace tindra {

// A slice as it was written, before its bounds were clamped to its axis.
struct WrittenSlice {
  Slice slice;
  std::int64_t extent;
};

// While this is set, each slice is noted in it. A slice or a padding that changes nothing then
// leaves an operation too, so that the traces have the same operations at every size.
inline thread_local std::vector<WrittenSlice>* export_notes = nullptr;

}  // namespace tindra
