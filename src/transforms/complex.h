// Lowering complex numbers to pairs of real ones, so that no back end meets them.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// Legal `results`, computed from real numbers alone. Only the ends of the graph stay complex: the
// parts are taken from each complex leaf, and joined for each complex result.
ir::Values lower_complex(const ir::Values& results);

// The same for a whole legal graph, which then has no complex value. A complex parameter or result
// becomes a real one with the same bytes.
ir::Graph lower_complex(const ir::Graph& graph);

}  // namespace tindra::transforms
