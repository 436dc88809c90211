// Leaving out the elements that a result does not depend on.
#pragma once

#include "tindra/array.h"

namespace tindra {

// `result`, by a graph from `arguments` in which each array has only the rows, columns and so on
// that lead to it. So one instance of a function that was written for a whole batch costs only its
// own share. Indices that are not traced are read. A loop, and what leads to it, stays whole.
Array pruned(const Array& result, const Arrays& arguments);

}  // namespace tindra
