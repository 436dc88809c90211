// Doing once what a graph would do to its constants at every run.
#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace tindra {

// A closed graph whose last parameters always get the same values, which may still be lazy.
struct WithConstants {
  ir::Graph graph;
  ir::Values constants;

  [[nodiscard]] std::size_t varying() const { return graph.parameters.size() - constants.size(); }
};

// Those of the nodes up to `results` that depend on more than the constants.
std::unordered_set<const ir::Node*> varying_nodes(const WithConstants& given,
                                                  const ir::Values& results);
// `nodes`, which depend only on the constants, as lazy values.
ir::Values on_values(const WithConstants& given, const ir::Values& nodes);
// Drops the constants that nothing uses.
WithConstants without_unused(WithConstants all);

// Simplifies, and makes a new constant of whatever depends on nothing else and has at most
// `most_bytes`. A narrow matrix that vectors multiply is stored with its long axis contiguous.
WithConstants fold_constants(const WithConstants& given, int64_t most_bytes);

// Turns each Segment whose indices are constant into gathers and reductions, so that they are
// sorted once. Those constants are read, on `device` unless they are pinned to another.
WithConstants sort_constant_indices(const WithConstants& given, int device);

// Makes the exponent of a Pow a number if it is constant and the same everywhere, so that a small
// one costs only multiplications. It reads constants likewise.
WithConstants spell_constant_exponents(const WithConstants& given, int device);

}  // namespace tindra
