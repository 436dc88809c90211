#include "compiler/partition/division.h"

#include <algorithm>
#include <numeric>

#include "compiler/simplify.h"
#include "core/vectors.h"
#include "ir/scan.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// Whether a rank can go from one sharding to the other on its own.
bool is_free(const Sharding& from, const Sharding& to) { return from == to || from.is_whole(); }

// Forms spread forwards from each Split. Then the wish for a Cut spreads backwards, through what
// would be whole, so that a rank makes only its own rows of a dropout mask or of a shuffled batch.
class Divider {
 public:
  Divider(const Graph& graph, int ranks, bool is_body) : ranks_(ranks), is_body_(is_body) {
    out_.graph = {graph.parameters, simplify(graph.results)};
    out_.order = topological_order(out_.graph.results);
  }

  // Returns the shardings of the results.
  std::vector<Sharding> spread_forwards(const std::vector<Sharding>& parameters) {
    out_.bodies.clear();
    for (std::size_t i = 0; i < parameters.size(); ++i)
      out_.rules[out_.graph.parameters[i].get()] = {{}, {parameters[i]}};
    for (const Value& node : out_.order) {
      if (node->op != Op::Parameter && node->op != Op::Get) out_.rules[node.get()] = choose(*node);
    }
    return forms_of(out_.graph.results);
  }

  Division finish(std::vector<Sharding> results) && {
    NodeMap<std::vector<Sharding>> wanted;
    for (std::size_t i = 0; i < results.size(); ++i)
      position_of(wanted[out_.graph.results[i].get()], results[i]);
    for (auto each = out_.order.rbegin(); each != out_.order.rend(); ++each) {
      const Node& node = **each;
      if (node.op == Op::Get) continue;
      ShardingRule& rule = out_.rules.at(&node);
      // A scatter into rows that are wanted cut had better gather its few values than sum it all.
      const bool may_change = !rule.divides() || (rule.results[0].is_partial() &&
                                                  (node.op == Op::Segment || is_view(node.op)));
      if (const std::vector<Sharding>& shardings = wanted[&node];
          may_change && shardings.size() == 1 && !needs_others(node)) {
        rule = rule_to_result(node, shardings[0]).value_or(rule);
      }
      for (std::size_t i = 0; i < node.inputs.size(); ++i)
        position_of(wanted[node.inputs[i].get()], rule.operands[i]);
    }
    out_.results = std::move(results);
    return std::move(out_);
  }

 private:
  [[nodiscard]] std::vector<Sharding> forms_of(const Values& values) const {
    std::vector<Sharding> shardings;
    for (const Value& value : values) shardings.push_back(out_.sharding_of(*value));
    return shardings;
  }

  // In a body, a rule must stay one that needs no other rank.
  [[nodiscard]] bool needs_others(const Node& node) const {
    return is_body_ && !std::ranges::all_of(forms_of(node.inputs), &Sharding::is_whole);
  }

  ShardingRule choose(const Node& node) {
    if (node.op == Op::Split) {
      const int64_t rows = node.shape()[0];
      if (rows < std::max(ranks_, 2)) return ShardingRule::undivided(node);
      const Sharding cut = cut_along({0, rows, 1}, node.shape());
      return {{cut}, {cut}};
    }
    const std::vector<Sharding> shardings = forms_of(node.inputs);
    if (std::ranges::all_of(shardings, &Sharding::is_whole)) return ShardingRule::undivided(node);
    if (node.op == Op::Scan || node.op == Op::While)
      return rule_of_loop(node, shardings).value_or(ShardingRule::undivided(node));
    if (const std::optional<ShardingRule> rule = linear_rule(node, shardings, is_body_))
      return *rule;
    // The largest operand stays where it is.
    std::vector<std::size_t> by_size(shardings.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, std::greater(),
                             [&](std::size_t i) { return node.inputs[i]->type.bytes(); });
    for (const std::size_t i : by_size) {
      if (const std::optional<ShardingRule> rule = rule_from_operand(node, i, shardings[i]))
        return *rule;
    }
    return ShardingRule::undivided(node);
  }

  // A loop is divided if each rank can take all its iterations alone.
  std::optional<ShardingRule> rule_of_loop(const Node& loop, const std::vector<Sharding>& given) {
    const ScanLayout layout =
        loop.op == Op::Scan ? loop.as<ScanLayout>() : ScanLayout{.carries = loop.results.size()};
    std::vector<Sharding> operands;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].is_cut() && !locate(given[i], loop.body->parameters[i]->shape()))
        return std::nullopt;  // It has an iteration for each row.
      operands.push_back(given[i].is_cut() ? given[i] : Sharding{});
    }
    Divider body(*loop.body, ranks_, true);
    std::vector<Sharding> results;
    for (bool changed = true; std::exchange(changed, false);) {
      results = body.spread_forwards(operands);
      for (std::size_t i = 0; i < layout.carries; ++i) {
        if (!operands[i].is_whole() || results[i].is_whole()) continue;
        operands[i] = results[i];
        changed = true;
      }
    }
    std::ranges::copy(part(operands, 0, layout.carries), results.begin());
    const auto division = std::make_shared<Division>(std::move(body).finish(results));
    if (!stands_alone(*division) || (loop.op == Op::While && !operands[0].is_whole()))
      return std::nullopt;
    out_.bodies[&loop] = division;
    if (loop.op == Op::Scan) extend(results, part(operands, 0, layout.carries));
    return ShardingRule{std::move(operands), std::move(results)};
  }

  static bool stands_alone(const Division& body) {
    const auto are_at_hand = [&](const Values& values, const std::vector<Sharding>& shardings) {
      return std::ranges::equal(values, shardings,
                                [&](const Value& value, const Sharding& sharding) {
                                  return is_free(body.sharding_of(*value), sharding);
                                });
    };
    return are_at_hand(body.graph.results, body.results) &&
           std::ranges::all_of(body.order, [&](const Value& node) {
             if (node->op == Op::Get) return true;
             const ShardingRule& rule = body.rules.at(node.get());
             return are_at_hand(node->inputs, rule.operands) && !combines_ranks(*node, rule);
           });
  }

  int ranks_;
  bool is_body_;
  Division out_;
};

}  // namespace

Sharding Division::sharding_of(const Node& node) const {
  if (node.op == Op::Get) return rules.at(node.inputs[0].get()).results[node.as<Pick>().result];
  return rules.at(&node).results[0];
}

bool combines_ranks(const Node& node, const ShardingRule& rule) {
  return rule.results[0].is_whole() && (node.op == Op::Split || node.op == Op::AllReduce ||
                                        (node.op == Op::Reduce && rule.operands[0].is_cut()));
}

Division divide(const Graph& graph, int ranks) {
  Divider divider(graph, ranks, false);
  divider.spread_forwards(std::vector<Sharding>(graph.parameters.size()));
  return std::move(divider).finish(std::vector<Sharding>(graph.results.size()));
}

}  // namespace tindra::compiler
