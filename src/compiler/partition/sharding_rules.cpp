#include "compiler/partition/sharding_rules.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/attention.h"
#include "ir/builder.h"
#include "ir/convolution.h"
#include "ir/graph.h"
#include "ir/ranks.h"
#include "ir/recurrence.h"

namespace tindra::compiler {
namespace {

using namespace ir;

constexpr int64_t kLacks = -1;

// One direction of a node's work, as a letter of an einsum is: the axis that it runs along in each
// operand and result. If it is cut, an operand that lacks it is needed whole, and a result that
// lacks it is partial.
struct Direction {
  std::vector<int64_t> operands, results;
};

std::vector<Type> result_types(const Node& node) {
  return has_several_results(node.op) ? node.results : std::vector{node.type};
}

bool adds(const Node& node) { return node.as<Combining>().combiner == Op::Add; }

Direction along(const Node& node, int64_t axis) {
  return {std::vector(node.inputs.size(), axis), std::vector(result_types(node).size(), axis)};
}

Direction attention_rows(const Node& node) {
  Direction rows = along(node, 0);
  for (const std::size_t i : {kBias, kSeen, kQueryDraws, kKeyDraws}) {
    if (node.inputs[i]->shape()[0] == 1) rows.operands[i] = kLacks;
  }
  if (node.op == Op::AttentionGrad) rows.results = part(rows.operands, 0, node.results.size());
  return rows;
}

Direction recurrence_rows(const Node& node) {
  Direction rows = along(node, 0);
  rows.operands[kRecurrentKernel] = kLacks;
  for (const Feed& feed : recurrence_layout(node).feeds) {
    if (feed.projected) rows.operands[feed.operand + 1] = kLacks;
  }
  if (node.op == Op::RecurrenceGrad) rows.results = part(rows.operands, 1, node.results.size());
  return rows;
}

std::vector<Direction> gather_directions(const Node& node) {
  const int64_t index_axes = std::ssize(node.inputs[1]->shape());
  std::vector<Direction> all{{{0, kLacks}, {kLacks}}};
  for (int64_t axis = 0; axis < std::ssize(node.shape()); ++axis) {
    all.push_back(axis < index_axes ? Direction{{kLacks, axis}, {axis}}
                                    : Direction{{axis - index_axes + 1, kLacks}, {axis}});
  }
  return all;
}

std::vector<Direction> directions_of(const Node& node) {
  switch (node.op) {
    case Op::Fourier:
    case Op::Cholesky:
    case Op::TriangularSolve:
    case Op::Lu:
    case Op::Qr:
    case Op::Eigh:
    case Op::Svd: return {along(node, 0)};
    case Op::Gather: return gather_directions(node);
    case Op::Scatter:
      // Cutting the first axis moves no offset, if the blocks span it.
      if (node.shape().empty() || node.inputs[1]->shape()[1] != node.shape()[0]) return {};
      return {{{0, 1, kLacks}, {0}}};
    case Op::Reduce: return {{{0}, {0}}, {{2}, {1}}, {{1}, {kLacks}}};
    case Op::Cumulative:
    case Op::Argsort: return {along(node, 0), along(node, 2)};
    case Op::Segment: {
      std::vector<Direction> all{{{1, kLacks}, {1}}, {{kLacks, kLacks}, {0}}};
      if (adds(node)) all.push_back({{0, 0}, {kLacks}});
      return all;
    }
    case Op::Matmul:
      return {along(node, 0), {{1, kLacks}, {1}}, {{kLacks, 2}, {2}}, {{2, 1}, {kLacks}}};
    case Op::Convolution:
      if (convolution_of(node).gives == Convolved::Filter) return {{{0, 0}, {kLacks}}};
      return {{{0, kLacks}, {0}}};
    case Op::Attention:
    case Op::AttentionGrad: return {attention_rows(node)};
    case Op::Recurrence:
    case Op::RecurrenceGrad: return {recurrence_rows(node)};
    // Loops are divided as wholes, and the others need whole operands.
    case Op::Scan:
    case Op::While:
    case Op::Custom:
    case Op::Callback:
    case Op::Split:
    case Op::AllReduce: return {};
    case Op::Reshape:
    case Op::Transpose:
    case Op::Broadcast:
    case Op::Slice:
    case Op::Concat: break;
#include "ir/plain_cases.def"
      if (!is_elementwise(node.op)) return {};
  }
  std::vector<Direction> all;
  for (int64_t axis = 0; axis < std::ssize(node.shape()); ++axis) {
    Direction& direction = all.emplace_back(along(node, axis));
    if (node.op == Op::Transpose) direction.operands[0] = node.as<Permutation>().order[axis];
    if (node.op == Op::Broadcast && node.inputs[0]->shape()[axis] == 1)
      direction.operands[0] = kLacks;
  }
  return all;
}

std::optional<ShardingRule> cut_in(const Node& node, const Direction& direction,
                                   const AxisCut& cut) {
  const int64_t period = cut.rows * cut.inner;
  if (node.op == Op::Slice) {
    const auto& [starts, steps] = node.as<Slicing>();
    if (starts[cut.axis] % period != 0 || steps[cut.axis] != 1) return std::nullopt;
  }
  bool fits = true;
  const auto shardings = [&](const std::vector<Type>& types, const std::vector<int64_t>& axes,
                             const Sharding& lacking) {
    std::vector<Sharding> all;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const auto axis = static_cast<std::size_t>(axes[i]);
      fits &= axes[i] == kLacks || (types[i].size() > 0 && types[i].shape[axis] % period == 0);
      all.push_back(axes[i] == kLacks ? lacking
                                      : cut_along({axis, cut.rows, cut.inner}, types[i].shape));
    }
    return all;
  };
  const bool combines_otherwise = node.op == Op::Reduce && !adds(node);
  ShardingRule rule{shardings(types_of(node.inputs), direction.operands, {}),
                    shardings(result_types(node), direction.results,
                              combines_otherwise ? Sharding{} : Sharding::partial())};
  return fits ? std::optional(std::move(rule)) : std::nullopt;
}

// `side` picks the operands or the results of a Direction.
std::optional<ShardingRule> find_rule(const Node& node, std::vector<int64_t> Direction::*side,
                                      std::size_t which, const Shape& shape,
                                      const Sharding& sharding) {
  if (node.op == Op::Reshape) {
    if (!locate(sharding, node.shape()) || !locate(sharding, node.inputs[0]->shape()))
      return std::nullopt;
    return ShardingRule{{sharding}, {sharding}};
  }
  const std::optional<AxisCut> cut = locate(sharding, shape);
  if (!cut) return std::nullopt;
  for (const Direction& direction : directions_of(node)) {
    if (std::cmp_equal((direction.*side)[which], cut->axis)) return cut_in(node, direction, *cut);
  }
  return std::nullopt;
}

// The rows of a cut array that this rank has, and nothing to add for the others.
Value gather_own_rows(const Node& node, const AxisCut& cut, const Values& operands,
                      const Rank& place) {
  const int64_t extent = node.inputs[0]->shape()[0];
  const Value& given = operands[1];
  const Value own = place.own_positions(clamp_indices(given, extent), cut, extent);
  Shape each = given->shape();
  each.resize(node.shape().size(), 1);
  const Value is_own = reshape(binary(Op::Less, like(own, -1), own), each);
  return select(broadcast(is_own, node.shape()), gather(operands[0], own),
                nothing_to_add(node.type));
}

}  // namespace

ShardingRule ShardingRule::undivided(const Node& node) {
  return {std::vector<Sharding>(node.inputs.size()),
          std::vector<Sharding>(result_types(node).size())};
}

bool ShardingRule::divides() const {
  return !std::ranges::all_of(joined(operands, results), &Sharding::is_whole);
}

std::optional<ShardingRule> rule_from_operand(const Node& node, std::size_t operand,
                                              const Sharding& sharding) {
  return find_rule(node, &Direction::operands, operand, node.inputs[operand]->shape(), sharding);
}

std::optional<ShardingRule> rule_to_result(const Node& node, const Sharding& sharding) {
  return find_rule(node, &Direction::results, 0, node.shape(), sharding);
}

std::optional<ShardingRule> linear_rule(const Node& node, const std::vector<Sharding>& operands,
                                        bool at_any_cost) {
  const auto partial = std::ranges::count_if(operands, &Sharding::is_partial);
  if (partial == 0 || std::ranges::any_of(operands, &Sharding::is_cut)) return std::nullopt;
  ShardingRule rule{std::vector(operands.size(), Sharding::partial()), {Sharding::partial()}};
  const Op op = node.op;
  const bool is_free =
      op == Op::Add || op == Op::Reshape || op == Op::Transpose || op == Op::Concat;
  if (is_free && partial == std::ssize(operands)) return rule;
  if (!at_any_cost || !is_floating(node.dtype())) return std::nullopt;
  if (is_free || is_view(op) || op == Op::Sub || op == Op::Neg ||
      (op == Op::Reduce && adds(node)) || (op == Op::Cast && is_floating(node.inputs[0]->dtype())))
    return rule;
  if (op == Op::Select && operands[0].is_whole()) {
    rule.operands[0] = {};
    return rule;
  }
  const bool scales =
      op == Op::Mul || op == Op::Matmul || (op == Op::Div && operands[1].is_whole());
  if (scales && partial == 1) return ShardingRule{operands, rule.results};
  return std::nullopt;
}

Values divided(const Node& node, const ShardingRule& rule, const Values& operands,
               const Rank& place, const std::shared_ptr<const Graph>& body) {
  std::vector<Type> types = result_types(node);
  for (std::size_t i = 0; i < types.size(); ++i) types[i] = place.held(types[i], rule.results[i]);
  if (has_several_results(node.op))
    return make_results(node.op, std::move(types), operands, node.attributes,
                        body ? body : node.body);

  Values inputs = operands;
  Attributes attributes = node.attributes;
  const std::optional<AxisCut> taken = locate(rule.operands[0], node.inputs[0]->shape());
  const std::optional<AxisCut> given = locate(rule.results[0], node.shape());
  if (node.op == Op::Split) return operands;
  if (node.op == Op::Reduce) return {reduce(node.as<Combining>().combiner, operands[0], {1})};
  if (node.op == Op::Gather && taken && taken->axis == 0)
    return {gather_own_rows(node, *taken, operands, place)};
  if (node.op == Op::Convolution) {
    Convolution sharding = convolution_of(node);
    sharding.batch = operands[0]->shape()[0];
    return {convolution(sharding, operands[0], operands[1])};
  }
  if (node.op == Op::Segment && given && given->axis == 0)
    inputs[1] = place.own_positions(inputs[1], *given, node.shape()[0]);
  if (node.op == Op::Slice && taken) {
    Slicing own = node.as<Slicing>();
    int64_t& start = own.starts[taken->axis];
    start = start / taken->rows * place.own_rows(taken->rows);
    attributes = own;
  }
  return {make_node(node.op, types[0], std::move(inputs), std::move(attributes))};
}

}  // namespace tindra::compiler
