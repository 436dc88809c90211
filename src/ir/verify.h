// The rules that every node and graph obeys.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// Throws unless the node's type follows from its inputs and attributes. Making a node calls it.
void verify(const Node& node);

// Throws unless the graph is closed.
void verify(const Graph& graph);

}  // namespace tindra::ir
