#include "transforms/cotangent.h"

#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "transforms/autodiff.h"

namespace tindra::transforms {
namespace {

using namespace ir;

Value negated(const Value& flags) { return binary(Op::Xor, flags, like(flags, 1)); }

// What `flags` is the negation of, or null.
Value opposite(const Value& flags) {
  return flags->op == Op::Xor && uniform_value(flags->inputs[1]) == 1 ? flags->inputs[0] : nullptr;
}

Value only_where(const Value& used, const Value& g) {
  const Value unused = opposite(used);
  return unused ? select(unused, like(g, 0), g) : select(used, g, like(g, 0));
}

// `g` before its unused elements were cleared, so that a chain of slopes clears them only once.
Value uncleared(const Cotangent& g) {
  if (g.value->op != Op::Select) return g.value;
  const Values& in = g.value->inputs;
  if (in[0] == g.used && uniform_value(in[2]) == 0) return in[1];
  return in[0] == opposite(g.used) && uniform_value(in[1]) == 0 ? in[2] : g.value;
}

// Its slope is 0 or 1, and networks have too many to follow.
bool is_rectifier(const Node& node) {
  const Values& in = node.inputs;
  return node.op == Op::Select && in[0]->op == Op::LessEqual && in[0]->inputs[0] == in[2] &&
         uniform_value(in[1]) == 0;
}

// Where a choice takes one of its operands. Null for any other primitive.
Value where_taken(const Node& node, std::size_t input) {
  const Values& in = node.inputs;
  if (node.op == Op::Select) return input == 1 ? in[0] : negated(in[0]);
  if (node.op == Op::Max) return negated(binary(Op::Less, in[input], in[1 - input]));
  if (node.op == Op::Min) return negated(binary(Op::Less, in[1 - input], in[input]));
  return nullptr;
}

Cotangent through_elementwise(const Value& node, const Cotangent& g, std::size_t input,
                              Slopes slopes) {
  static const std::vector kWithoutSlope{Op::Copy,   Op::Cast,    Op::Neg,  Op::Abs,
                                         Op::Add,    Op::Sub,     Op::Max,  Op::Min,
                                         Op::Select, Op::Complex, Op::Real, Op::Imag};
  if (g.used && std::ranges::count(kWithoutSlope, node->op) == 0) {
    const Value pulled = derivative(node, uncleared(g), input, slopes);
    return pulled ? Cotangent{only_where(g.used, pulled), g.used} : Cotangent{};
  }
  const Value pulled = derivative(node, g.value, input, slopes);
  if (is_rectifier(*node)) return {pulled};
  const Value taken = where_taken(*node, input);
  if (!taken) return {pulled, g.used};
  return {pulled, g.used ? binary(Op::And, g.used, taken) : taken};
}

// Whether `x` can be finite where its slope is not, so that its use cannot be inferred.
bool is_root(const Value& x) {
  const Node* node = x.get();
  while (is_view(node->op)) node = node->inputs[0].get();
  return node->op == Op::Sqrt || node->op == Op::Pow;
}

// Ones where `g` is used. Pulled back through what only copies elements, they count the uses.
Value uses(const Cotangent& g) {
  return g.used ? cast(g.used, g.value->dtype()) : like(g.value, 1);
}

Value is_non_zero(const Value& x) {
  return is_complex(x->dtype()) ? cast(x, DType::Bool) : binary(Op::NotEqual, x, like(x, 0));
}

Value is_finite(const Value& x) {
  if (is_complex(x->dtype()))
    return binary(Op::And, is_finite(real_part(x)), is_finite(imag_part(x)));
  return binary(Op::Less, unary(Op::Abs, x), like(x, HUGE_VAL));
}

}  // namespace

Cotangent operator+(const Cotangent& a, const Cotangent& b) {
  if (!a.value || !b.value) return a.value ? a : b;
  const Value sum = binary(Op::Add, a.value, b.value);
  if (!a.used || !b.used) return {sum};
  return {sum, a.used == b.used ? a.used : binary(Op::Or, a.used, b.used)};
}

Cotangent pull_through(const Value& node, const Cotangent& g, std::size_t input, Slopes slopes) {
  if (is_elementwise(node->op)) return through_elementwise(node, g, input, slopes);
  const Value& x = node->inputs[input];
  const Value pulled = derivative(node, g.value, input, slopes);
  if (!pulled) return {};
  switch (node->op) {
    case Op::Reshape:
    case Op::Transpose:
    case Op::Concat: return {pulled, g.used ? derivative(node, g.used, input, slopes) : nullptr};
    case Op::Scatter: {
      const Value used = g.used ? g.used : full({DType::Bool, node->shape()}, 1);
      return {pulled, derivative(node, used, input, slopes)};
    }
    case Op::Broadcast:
      if (!g.used) return {pulled};
      [[fallthrough]];
    case Op::Gather:
      if (is_root(x)) return {pulled, is_non_zero(derivative(node, uses(g), input, slopes))};
      return with_inferred_use(x, pulled);
    case Op::Reduce:
    case Op::Cumulative:
    case Op::Segment: break;
    default: return {pulled};
  }
  const auto combiner = node->as<Combining>().combiner;
  if (combiner == Op::Max || combiner == Op::Min) return with_inferred_use(x, pulled);
  if (!g.used) return {pulled};
  if (node->op != Op::Reduce) return with_inferred_use(x, pulled);
  const Value used = broadcast(reshape(g.used, {x->shape()[0], 1, x->shape()[2]}), x->shape());
  return {combiner == Op::Mul ? only_where(used, pulled) : pulled, used};
}

Cotangent pull_through_slices(const std::vector<std::pair<Value, Cotangent>>& slices) {
  const auto pull = [&](auto part_of) {
    std::vector<std::pair<Value, Value>> parts;
    parts.reserve(slices.size());
    for (const auto& [slice, g] : slices) parts.emplace_back(slice, part_of(g));
    return slices_derivative(std::move(parts));
  };
  const Value& x = slices.front().first->inputs[0];
  const Value pulled = pull([](const Cotangent& g) { return g.value; });
  return is_root(x) ? Cotangent{pulled, is_non_zero(pull(uses))} : with_inferred_use(x, pulled);
}

bool rules_out(const Values& nodes) {
  return std::ranges::any_of(nodes, [](const Value& node) {
    return node->op == Op::Select && uniform_value(node->inputs[1]) == -HUGE_VAL;
  });
}

Cotangent with_inferred_use(const Value& x, const Value& g) {
  // The cotangents of forward mode are all zero, and its tangents are dropped where they are
  // unused.
  if (!g || is_pushing_forward() || uniform_value(g) || !is_floating(x->dtype())) return {g};
  return {g, binary(Op::Or, is_non_zero(g), is_finite(x))};
}

}  // namespace tindra::transforms
