#include "transforms/fusion/cycles.h"

#include <bit>

#include "core/vectors.h"
#include "transforms/fusion/columns.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// For each carry, itself and all that it depends on, however many iterations back.
std::vector<CarrySet> reaches(const Iteration& iteration) {
  std::vector<CarrySet> reach;
  for (const Value& next : iteration.next)
    reach.push_back(iteration.carries_in(next) | CarrySet{1} << reach.size());
  for (std::size_t through = 0; through < reach.size(); ++through) {
    for (CarrySet& set : reach) set |= set >> through & 1 ? reach[through] : 0;
  }
  return reach;
}

Cycle make_cycle(const Iteration& iteration, const std::vector<std::size_t>& carries) {
  Cycle cycle{carries};
  CarrySet own = 0;
  for (const std::size_t i : carries) {
    own |= CarrySet{1} << i;
    cycle.exports.push_back(iteration.next[i]);
  }
  const Shape& shape = iteration.carries[carries[0]]->shape();
  if (!shape.empty()) cycle.rows = element_count(shape, 0, shape.size() - 1);
  std::unordered_set<const Node*> wanted;
  for (const Value& next : cycle.exports) wanted.insert(next.get());
  for (const Value& node : Values(iteration.order.rbegin(), iteration.order.rend())) {
    if (!wanted.contains(node.get()) || !(iteration.carries_in(node) & own)) continue;
    cycle.nodes.insert(node.get());
    for (const Value& input : node->inputs) wanted.insert(input.get());
    cycle.has_products |= holds_product(*node);
    if (node->op == Op::Matmul && node->size() > 0)
      cycle.rows = node->shape()[iteration.varies(node->inputs[0]) ? 1 : 2];
  }

  Values needed = joined(iteration.outputs, iteration.next);

  for (const Value& node : iteration.order) {
    if (!cycle.nodes.contains(node.get())) extend(needed, node->inputs);
  }
  for (const Value& node : needed) {
    if (cycle.nodes.contains(node.get()) && node->op != Op::Parameter)
      position_of(cycle.exports, node);
  }
  return cycle;
}

// The flags by which `node` chooses whole rows, or null.
Value row_mask(const Value& node, int64_t rows) {
  if (node->op != Op::Select) return nullptr;
  Value flags = row_values(node->inputs[0], rows);
  while (flags && flags->op == Op::Reshape) flags = Value(flags->inputs[0]);
  return flags;
}

Value mask_of(const Iteration& iteration, const Cycle& cycle) {
  Value mask = row_mask(iteration.next[cycle.carries[0]], cycle.rows);
  if (!mask || iteration.carries_in(mask)) return nullptr;
  for (const std::size_t i : cycle.carries) {
    const Value& next = iteration.next[i];
    if (row_mask(next, cycle.rows) != mask || next->inputs[2] != iteration.carries[i])
      return nullptr;
  }
  return mask;
}

// Whether `node` keeps rows apart, and has a finite derivative whatever finite values it is given.
bool is_harmless(const Iteration& iteration, const Node& node, int64_t rows) {
  static const std::vector kSmooth{
      Op::Copy, Op::StopGradient, Op::Neg, Op::Abs,  Op::Tanh,      Op::Sigmoid, Op::Add, Op::Sub,
      Op::Mul,  Op::Max,          Op::Min, Op::Less, Op::LessEqual, Op::Select,  Op::Cast};
  if (node.op == Op::Matmul)
    return node.shape()[0] == 1 && node.shape()[1] == rows && !iteration.varies(node.inputs[1]);
  return std::ranges::count(kSmooth, node.op) > 0 || moves_columns(node, rows);
}

}  // namespace

bool holds_product(const Node& node) {
  const auto is_inside = [](const Value& x) { return holds_product(*x); };
  return node.op == Op::Matmul || node.op == Op::Recurrence ||
         (node.body && std::ranges::any_of(topological_order(node.body->results), is_inside));
}

std::vector<Cycle> find_cycles(const Iteration& iteration) {
  const std::vector<CarrySet> reach = reaches(iteration);
  std::vector<CarrySet> distinct;
  for (const CarrySet set : reach) position_of(distinct, set);
  std::ranges::stable_sort(distinct, {}, [](CarrySet set) { return std::popcount(set); });
  std::vector<Cycle> cycles;
  for (const CarrySet set : distinct) {
    std::vector<std::size_t> carries;
    for (std::size_t i = 0; i < reach.size(); ++i) {
      if (reach[i] == set) carries.push_back(i);
    }
    cycles.push_back(make_cycle(iteration, carries));
  }
  return cycles;
}

std::vector<Cycle> with_masks(const Iteration& iteration, std::vector<Cycle> cycles) {
  Value mask;
  int64_t rows = 0;
  std::unordered_set<const Node*> skipped, spoilt;  // In a masked turn.
  for (Cycle& cycle : cycles) {
    const Value own = mask_of(iteration, cycle);
    if (!own || (mask && own != mask)) continue;
    mask = cycle.mask = own;
    rows = cycle.rows;
    skipped.insert(cycle.nodes.begin(), cycle.nodes.end());
    for (std::size_t i = 0; i < cycle.carries.size(); ++i) {
      skipped.erase(iteration.carries[cycle.carries[i]].get());
      skipped.erase(cycle.exports[i].get());
      cycle.exports[i] = Value(cycle.exports[i]->inputs[1]);
    }
  }
  if (!mask) return {};

  const auto is_spoilt = [&](const Value& x) { return spoilt.contains(x.get()); };
  for (const Value& node : iteration.order) {
    if (!skipped.contains(node.get())) {
      const bool discards = row_mask(node, rows) == mask && !is_spoilt(node->inputs[2]);
      if (discards || std::ranges::none_of(node->inputs, is_spoilt)) continue;
      if (!is_harmless(iteration, *node, rows)) return {};
    }
    spoilt.insert(node.get());
  }
  if (std::ranges::any_of(joined(iteration.next, iteration.outputs), is_spoilt)) return {};
  return cycles;
}

}  // namespace tindra::transforms
