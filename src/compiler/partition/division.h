// Choosing a way for each node of a graph.
#pragma once

#include "compiler/partition/ways.h"
#include "ir/graph.h"

namespace tindra::compiler {

struct Division {
  ir::Graph graph;  // Simplified.
  ir::Values order;
  // Of every node but a Get. A parameter's gives its form.
  ir::NodeMap<Way> ways;
  // The forms in which the graph's results are wanted.
  std::vector<Form> results;
  // Of each loop that is divided.
  ir::NodeMap<std::shared_ptr<Division>> bodies;

  [[nodiscard]] Form form_of(const ir::Node& node) const;
};

// Whether the node itself, in that way, needs what other ranks have.
bool combines_ranks(const ir::Node& node, const Way& way);

// For a graph whose parameters and results are whole.
Division divide(const ir::Graph& graph, int ranks);

}  // namespace tindra::compiler
