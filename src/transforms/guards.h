// Making work harmless where its result is thrown away, as in a branch that is not taken.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// One of two arrays, by a scalar bool.
ir::Value choose(const ir::Value& scalar, const ir::Value& if_true, const ir::Value& if_false);

// What stands for `node` so that, unless the scalar `taken` holds, its index checks pass, its
// While loops take no iteration and its callbacks are not called. Nothing, if it needs no change.
ir::Values guarded(const ir::Value& node, const ir::Value& taken);

// The results of a closed graph, with every node guarded.
ir::Values all_guarded(const ir::Values& results, const ir::Value& taken);

// ir::while_loop. What the body has made since the serial `start`, and computes outside the loop,
// is harmless when the loop takes no iteration.
ir::Values guarded_while(const ir::Values& carries, const ir::Graph& body, std::uint64_t start);

}  // namespace tindra::transforms
