// The rules in which each primitive's work can be divided among ranks.
#pragma once

#include "compiler/partition/sharding.h"

namespace tindra::compiler {

// If each rank has the operands in these shardings, it can give the results in those.
struct ShardingRule {
  std::vector<Sharding> operands, results;

  // Every rank does all of the work.
  static ShardingRule undivided(const ir::Node& node);
  [[nodiscard]] bool divides() const;
};

// A rule that takes an operand, or gives the one result, in that Cut.
std::optional<ShardingRule> rule_from_operand(const ir::Node& node, std::size_t operand,
                                              const Sharding& sharding);
std::optional<ShardingRule> rule_to_result(const ir::Node& node, const Sharding& sharding);

// A rule that leaves Partial operands unsummed, since the node is linear in them. Unless
// `at_any_cost`, only if that cannot make the sum larger or later than need be.
std::optional<ShardingRule> linear_rule(const ir::Node& node, const std::vector<Sharding>& operands,
                                        bool at_any_cost);

// One rank's results of `node` in `rule`, from what it holds of the operands. A reduction that is
// not a sum, along the cut, gives that of its own rows. A loop needs that rank's `body`.
ir::Values divided(const ir::Node& node, const ShardingRule& rule, const ir::Values& operands,
                   const Rank& place, const std::shared_ptr<const ir::Graph>& body = nullptr);

}  // namespace tindra::compiler
