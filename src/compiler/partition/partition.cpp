#include "compiler/partition/partition.h"

#include <algorithm>

#include "compiler/partition/buckets.h"
#include "compiler/partition/division.h"
#include "core/sha256.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/print.h"
#include "ir/ranks.h"

namespace tindra::compiler {
namespace {

using namespace ir;

bool has_op(const Values& nodes, Op op) { return std::ranges::count(nodes, op, &Node::op) > 0; }

// Builds what one rank does of a division, with an AllReduce wherever it needs the others.
class RankGraph {
 public:
  RankGraph(const Division& division, const Rank& place)
      : division_(division), place_(place), has_splits_(has_op(division.order, Op::Split)) {}

  Graph build() {
    Graph graph;
    for (const Value& old : division_.graph.parameters) {
      graph.parameters.push_back(parameter(place_.held(old->type, division_.sharding_of(*old))));
      held_[old.get()] = {graph.parameters.back()};
    }
    for (const Value& node : division_.order) {
      if (node->op == Op::Parameter) continue;
      int64_t depth = 0;
      for (const Value& input : node->inputs) depth = std::max(depth, depths_[input.get()]);
      depths_[node.get()] = depth + has(node->op, kBig | kLoop);
      Values results = node->op == Op::Get
                           ? Values{held_.at(node->inputs[0].get())[node->as<Pick>().result]}
                           : results_for(*node);
      held_[node.get()] = std::move(results);
    }
    graph.results = all_in(division_.graph.results, division_.results);
    return graph;
  }

  // Whether an index may be found bad on this rank alone.
  [[nodiscard]] bool checks_own_rows() const { return checks_own_rows_; }

 private:
  // The order of the sums comes from the whole graph, since the ranks' own graphs differ.
  Value summed(const Value& own, const Node& of) {
    return sum_over_ranks(own, ++sums_, depths_[&of]);
  }

  Value whole(const Node& node) {
    const Sharding sharding = division_.sharding_of(node);
    const Value& own = held_.at(&node)[0];
    if (sharding.is_whole()) return own;
    Value& all = wholes_[&node];
    if (!all)
      all = summed(sharding.is_cut() ? place_.as_partial(own, sharding, node.shape()) : own, node);
    return all;
  }

  Values all_in(const Values& values, const std::vector<Sharding>& shardings) {
    Values all;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Node& node = *values[i];
      all.push_back(division_.sharding_of(node) == shardings[i]
                        ? held_.at(&node)[0]
                        : place_.part_of(whole(node), shardings[i]));
    }
    return all;
  }

  void warn_if_costly(const Node& node) const {
    constexpr int64_t kMostQuietBytes = 1 << 20;
    for (const Value& input : node.inputs) {
      if (place_.ranks == 1 || !division_.sharding_of(*input).is_cut() ||
          (!node.body && input->type.bytes() <= kMostQuietBytes))
        continue;
      return notify_once(cat(op_name(node.op), " mixes the rows of a ", input->type,
                             ", so every rank gathers them and does all of that work"));
    }
  }

  Values results_for(const Node& node) {
    const ShardingRule& rule = division_.rules.at(&node);
    const Values operands = all_in(node.inputs, rule.operands);
    if (combines_ranks(node, rule)) return {combined(node, rule, operands)};
    if (!rule.divides()) {
      warn_if_costly(node);
      const Value copy = with_inputs(node, operands);
      return has_several_results(node.op) ? results_of(copy) : Values{copy};
    }
    checks_own_rows_ |= node.op == Op::CheckIndex || (node.body && checks_indices(*node.body));
    const auto body = division_.bodies.find(&node);
    if (body == division_.bodies.end()) return divided(node, rule, operands, place_);
    return divided(node, rule, operands, place_,
                   std::make_shared<Graph>(RankGraph(*body->second, place_).build()));
  }

  Value combined(const Node& node, const ShardingRule& rule, const Values& operands) {
    // With too few rows to divide, all work on those of rank 0, in case their batches differ.
    if (node.op == Op::Split) return summed(place_.part_of(operands[0], Sharding::partial()), node);
    if (node.op == Op::AllReduce) {
      // Without a Split the ranks' graphs may differ, and only the order of their calls is alike.
      return has_splits_ ? summed(operands[0], node) : with_inputs(node, operands);
    }
    const Shape all = with_leading(place_.ranks, node.shape());
    const Value own = divided(node, rule, operands, place_)[0];
    const Sharding one_each = cut_along({0, place_.ranks, 1}, all);
    return reduce(node.as<Combining>().combiner,
                  summed(place_.as_partial(own, one_each, all), node), {0});
  }

  const Division& division_;
  Rank place_;
  bool has_splits_;
  NodeMap<Values> held_;
  NodeMap<Value> wholes_;
  NodeMap<int64_t> depths_;  // The most big operations on a path to it.
  int64_t sums_ = 0;
  bool checks_own_rows_ = false;
};

}  // namespace

bool involves_ranks(const Graph& graph) {
  const Values nodes = topological_order(graph.results);
  return has_op(nodes, Op::Split) || has_op(nodes, Op::AllReduce);
}

bool is_one_process(const Graph& graph) {
  const Values nodes = topological_order(graph.results);
  return has_op(nodes, Op::Split) && !has_op(nodes, Op::AllReduce);
}

Partition partition(const Graph& graph, const Rank& place) {
  const Division division = divide(graph, place.ranks);
  RankGraph builder(division, place);
  const Graph own = builder.build();
  Bucketed sums = bucket_sums(own.results, builder.checks_own_rows());
  if (has_op(division.order, Op::Split)) sums.schedule += to_text({{}, division.graph.results});
  return {{own.parameters, joined(Values{sums.token}, sums.results)}, sha256(sums.schedule)};
}

}  // namespace tindra::compiler
