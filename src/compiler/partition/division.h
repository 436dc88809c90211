// Choosing a rule for each node of a graph.
#pragma once

#include "compiler/partition/sharding_rules.h"
#include "ir/graph.h"

namespace tindra::compiler {

struct Division {
  ir::Graph graph;  // Simplified.
  ir::Values order;
  // Of every node but a Get. A parameter's gives its sharding.
  ir::NodeMap<ShardingRule> rules;
  // The shardings in which the graph's results are wanted.
  std::vector<Sharding> results;
  // Of each loop that is divided.
  ir::NodeMap<std::shared_ptr<Division>> bodies;

  [[nodiscard]] Sharding sharding_of(const ir::Node& node) const;
};

// Whether the node itself, in that rule, needs what other ranks have.
bool combines_ranks(const ir::Node& node, const ShardingRule& rule);

// For a graph whose parameters and results are whole.
Division divide(const ir::Graph& graph, int ranks);

}  // namespace tindra::compiler
