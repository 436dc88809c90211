// Rough times of one step of all chains, which decide where and how a model runs. They come from
// the graph alone, so that a seed always meets the same choice.
#pragma once

#include "ir/node.h"

namespace tindra::mcmc {

// The most elements that one operation computes, or sums along.
int64_t widest(const ir::Graph& graph);

// Whether a node is too much for its chain's block to do by itself.
bool is_heavy(const ir::Node& node);

// In microseconds. A chain runs `whole` on one thread of the CPU or one block of a GPU, or all
// chains run `together`, as one batched program.
struct Costs {
  double whole;
  double together;

  [[nodiscard]] double best() const { return whole < together ? whole : together; }
};

Costs cpu_costs(const ir::Graph& graph, int64_t chains, int threads);
Costs gpu_costs(const ir::Graph& graph, int64_t chains, int multiprocessors);

}  // namespace tindra::mcmc
