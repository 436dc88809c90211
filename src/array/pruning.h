// Leaving out the elements that a result does not depend on.
#pragma once

#include "core/function_ref.h"
#include "tindra/array.h"

namespace tindra {

// `f` of `arguments`, by a graph in which each array has only the rows, columns and so on that lead
// to the result. So one instance of a function that was written for a whole batch costs only its
// own share. Indices that are not traced are read. A loop, and what leads to it, stays whole.
Array pruned(FunctionRef<Array(const Arrays&)> f, const Arrays& arguments);

}  // namespace tindra
