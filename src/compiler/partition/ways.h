// The ways in which each primitive's work can be divided among ranks.
#pragma once

#include "compiler/partition/form.h"

namespace tindra::compiler {

// If each rank has the operands in these forms, it can give the results in those.
struct Way {
  std::vector<Form> operands, results;

  // Every rank does all of the work.
  static Way undivided(const ir::Node& node);
  [[nodiscard]] bool divides() const;
};

// A way that takes an operand, or gives the one result, in that Cut.
std::optional<Way> way_from_operand(const ir::Node& node, std::size_t operand, const Form& form);
std::optional<Way> way_to_result(const ir::Node& node, const Form& form);

// A way that leaves Partial operands unsummed, since the node is linear in them. Unless
// `at_any_cost`, only if that cannot make the sum larger or later than need be.
std::optional<Way> linear_way(const ir::Node& node, const std::vector<Form>& operands,
                              bool at_any_cost);

// One rank's results of `node` in `way`, from what it holds of the operands. A reduction that is
// not a sum, along the cut, gives that of its own rows. A loop needs that rank's `body`.
ir::Values divided(const ir::Node& node, const Way& way, const ir::Values& operands,
                   const Place& place, const std::shared_ptr<const ir::Graph>& body = nullptr);

}  // namespace tindra::compiler
