/// The operations on arrays, named as in the Python array API standard.
///
/// Shapes broadcast as in NumPy, types promote as in JAX, and a negative axis counts from the end.
/// A bad argument throws at once, naming the operation. No operation reads an array's values unless
/// its comment says so.
#pragma once

#include "tindra/ops/creation.h"
#include "tindra/ops/elementwise.h"
#include "tindra/ops/indexing.h"
#include "tindra/ops/manipulation.h"
#include "tindra/ops/reductions.h"
#include "tindra/ops/sorting.h"
