// From the graph of one process to the graph of one rank, which gives the same results.
#pragma once

#include <string>

#include "compiler/partition/sharding.h"

namespace tindra::compiler {

// Whether it has a Split or an AllReduce, outside its loops.
bool involves_ranks(const ir::Graph& graph);

// Whether it has a Split and no AllReduce, so that all ranks together stand for one process.
bool is_one_process(const ir::Graph& graph);

struct Partition {
  // It has one more result, before all the others, which means nothing.
  ir::Graph graph;
  // Equal on ranks whose programs can run together.
  std::string digest;
};

Partition partition(const ir::Graph& graph, const Rank& place);

}  // namespace tindra::compiler
