// A graph for people, and for programs.
#pragma once

#include "ir/node.h"
#include "tindra/json.h"

namespace tindra::ir {

// One line for each node. A named operation's decomposition is left out.
std::string to_text(const Graph& graph);

// As `Traced::graph` describes it.
Json to_json(const Graph& graph);

}  // namespace tindra::ir
