// A pass from the result backwards finds what is needed of each node, and one forwards builds it.
#include "array/pruning.h"

#include <algorithm>

#include "array/access.h"
#include "array/pruning_rules.h"
#include "core/vectors.h"
#include "ir/bodies.h"
#include "ir/builder.h"

namespace tindra {
namespace pruning {
namespace {

using namespace ir;

// The positions `places` along one axis of `x`, as a view if they are evenly spaced.
Value along_axis(const Value& x, std::size_t axis, const Positions& places) {
  const int64_t count = std::ssize(places), step = count > 1 ? places[1] - places[0] : 1;
  const auto is_uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  if (std::ranges::adjacent_find(places, is_uneven) == places.end())
    return count == x->shape()[axis] && step == 1 ? x : slice_axis(x, axis, places[0], count, step);
  std::vector<int64_t> order = whole_box({std::ssize(x->shape())})[0];
  std::swap(order[0], order[axis]);
  return transpose(gather(transpose(x, order), node_of(Array(places, {count}))), order);
}

class Pruner {
 public:
  Pruner(const Value& result, const Values& arguments)
      : result_(result), varying_(dependents(arguments, {result})) {
    for (const Value& argument : arguments) varying_.erase(argument.get());
    order_ =
        topological_order({result}, [&](const Node& node) { return !varying_.contains(&node); });
  }

  Value run() {
    const Box all = whole_box(result_->shape());
    want(result_, all);
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) plan(*node);
    for (const Value& node : order_) {
      const auto rule = rules_.find(node.get());
      if (rule == rules_.end()) continue;
      Values parts;
      for (std::size_t i = 0; i < node->inputs.size(); ++i)
        parts.push_back(part_of(node->inputs[i], rule->second.needs[i]));
      built_[node.get()] = rule->second.build(parts);
    }
    return part_of(result_, all);
  }

 private:
  void want(const Value& node, const Box& box) {
    if (!varying_.contains(node.get()) || element_count(extents_of(box)) == 0) return;
    if (node->op == Op::Get) {
      const Value& source = node->inputs[0];
      want(source, is_linalg(source->op) ? Box{box[0]} : Box{});
      return;
    }
    Box& all = wanted_[node.get()];
    all.resize(box.size());
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      all[axis] = distinct(joined(all[axis], box[axis]));
  }

  void plan(const Value& node) {
    const auto wanted = wanted_.extract(node.get());
    if (!wanted) return;
    const Rule& rule = rules_[node.get()] = rule_for(node, wanted.mapped());
    for (std::size_t i = 0; i < node->inputs.size(); ++i) want(node->inputs[i], rule.needs[i]);
  }

  [[nodiscard]] Value part_of(const Value& node, const Box& box) const {
    const Shape shape = extents_of(box);
    if (element_count(shape) == 0) return cast(full({DType::Float32, shape}, 0), node->dtype());
    Value x = node;
    Box held;  // Its first axes. The others are whole.
    if (varying_.contains(node.get())) {
      const bool is_pick = node->op == Op::Get;
      const Node* source = is_pick ? node->inputs[0].get() : node.get();
      x = built_.at(source)[is_pick ? node->as<Pick>().result : 0];
      held = rules_.at(source).held;
    } else if (const Node* number = generated_source(*node); number && number->op == Op::Constant) {
      return broadcast(make_node(Op::Constant, number->type, {}, number->attributes), shape);
    }
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      x = along_axis(x, axis, axis < held.size() ? places_among(held[axis], box[axis]) : box[axis]);
    // As a view, a part of the data would keep all of it in the compiled program.
    if (x != node && !x->traced && !x->is_watched) evaluate({array_of(x)});
    return x;
  }

  Value result_;
  std::unordered_set<const Node*> varying_;
  Values order_;
  NodeMap<Box> wanted_;
  NodeMap<Rule> rules_;
  NodeMap<Values> built_;
};

}  // namespace
}  // namespace pruning

Array pruned(FunctionRef<Array(const Arrays&)> f, const Arrays& arguments) {
  // A view of an argument that is itself a view would bypass it, but not a node of its own.
  ir::Values own;
  for (const Array& x : arguments) own.push_back(ir::unary(ir::Op::Copy, node_of(x)));
  Array result = f(arrays_of(own));
  if (!result.is_traced()) return result;
  transforms::legalise({node_of(result)});
  return array_of(pruning::Pruner(node_of(result), own).run());
}

}  // namespace tindra
