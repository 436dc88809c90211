#include "compiler/simplify.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/lru_cache.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/custom.h"
#include "ir/graph.h"
#include "transforms/complex.h"
#include "transforms/legalise.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// The scalar that `x` repeats, or null.
Value repeated_scalar(const Value& x) {
  const Value& source = x->op == Op::Broadcast ? x->inputs[0] : x;
  return source->size() == 1 ? reshape(source, {}) : nullptr;
}

Value drop_identity(const Node& node) {
  const Values& in = node.inputs;
  const auto is = [&](std::size_t i, double value) { return uniform_value(in[i]) == value; };
  // Adding a positive zero turns a negative one positive.
  const auto is_zero = [&](std::size_t i, bool negative) {
    return is(i, 0) && (!is_floating(node.dtype()) ||
                        std::signbit(uniform_value(in[i]).value_or(0)) == negative);
  };
  switch (node.op) {
    case Op::Copy:
    case Op::WithSlope:
    case Op::StopGradient: return in[0];
    case Op::Add: return is_zero(0, true) ? in[1] : is_zero(1, true) ? in[0] : nullptr;
    case Op::Sub: return is_zero(1, false) ? in[0] : nullptr;
    case Op::Mul: return is(0, 1) ? in[1] : is(1, 1) ? in[0] : nullptr;
    case Op::Div: return is(1, 1) ? in[0] : nullptr;
    case Op::Pow: {
      if (!is(1, 2) && !is(1, 3) && !is(1, 4)) return is(1, 1) ? in[0] : nullptr;
      const Value square = binary(Op::Mul, in[0], in[0]);
      return is(1, 2) ? square : binary(Op::Mul, square, is(1, 3) ? in[0] : square);
    }
    case Op::Select: return is(0, 1) || in[1] == in[2] ? in[1] : is(0, 0) ? in[2] : nullptr;
    case Op::Cast: {
      const Value& x = in[0];
      if (is_half(node.dtype()) && x->op == Op::Cast && x->inputs[0]->dtype() == node.dtype())
        return x->inputs[0];
      const std::optional<double> value = uniform_value(in[0]);
      // Narrowing an integer wraps, and a double does not hold every 64-bit one.
      const bool exact = value && (is_floating(in[0]->dtype()) || std::abs(*value) < 0x1p53);
      if (!exact) return nullptr;
      if (is_floating(in[0]->dtype())) return full(node.type, *value);
      return broadcast(integer_constant(node.dtype(), static_cast<int64_t>(*value)), node.shape());
    }
    default: return nullptr;
  }
}

// Computes on the least shape that holds every operand's distinct elements.
Value compute_before_broadcast(const Node& node) {
  Shape least(node.shape().size(), 1);
  for (const Value& input : node.inputs) {
    const Shape& shape = (input->op == Op::Broadcast ? input->inputs[0] : input)->shape();
    std::ranges::transform(least, shape, least.begin(),
                           [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  // All scalars get one rank, so that equal ones merge.
  const bool scalar = element_count(least) == 1;
  if (scalar) least.clear();
  if (least == node.shape()) return nullptr;
  Values inputs;
  for (const Value& input : node.inputs) {
    inputs.push_back(scalar
                         ? repeated_scalar(input)
                         : broadcast(input->op == Op::Broadcast ? input->inputs[0] : input, least));
  }
  return broadcast(make_node(node.op, {node.dtype(), least}, inputs, node.attributes),
                   node.shape());
}

Value simplify_view(const Node& node) {
  const Value& input = node.inputs[0];
  if (node.op == Op::Reshape && (input->op == Op::Reshape || input->type == node.type)) {
    return reshape(input, node.shape());
  }
  if (node.op == Op::Transpose) {
    // Moving axes of extent 1 moves no element.
    std::vector<int64_t> moved = node.as<Permutation>().order;
    std::erase_if(moved, [&](int64_t axis) { return input->shape()[axis] == 1; });
    if (std::ranges::is_sorted(moved)) return reshape(input, node.shape());
  }
  if (node.op == Op::Transpose && input->op == Op::Transpose) {
    std::vector<int64_t> order = node.as<Permutation>().order;
    for (int64_t& axis : order) axis = input->as<Permutation>().order[axis];
    return transpose(input->inputs[0], std::move(order));
  }
  if (node.op == Op::Slice && input->op == Op::Slice) {
    const auto& outer = node.as<Slicing>();
    auto [starts, steps] = input->as<Slicing>();
    for (std::size_t i = 0; i < starts.size(); ++i) {
      starts[i] += outer.starts[i] * steps[i];
      steps[i] *= outer.steps[i];
    }
    return slice(input->inputs[0], starts, steps, node.shape());
  }
  if (input->op != Op::Broadcast) return nullptr;
  if (node.op == Op::Broadcast) return broadcast(input->inputs[0], node.shape());
  const Value scalar = repeated_scalar(input);
  return scalar ? broadcast(scalar, node.shape()) : nullptr;
}

// Slices that are put back side by side are one slice.
Value rejoin_slices(const Node& concat) {
  const Node& first = *concat.inputs[0];
  if (first.op != Op::Slice) return nullptr;
  const std::size_t axis = concat.as<Joining>().axis;
  const auto& [starts, steps] = first.as<Slicing>();
  Slicing expected{starts, steps};
  for (const Value& piece : concat.inputs) {
    if (piece->op != Op::Slice || piece->inputs != first.inputs || piece->attributes != expected)
      return nullptr;
    expected.starts[axis] += piece->shape()[axis] * steps[axis];
  }
  return slice(first.inputs[0], starts, steps, concat.shape());
}

Value simplify_empty_operand(const Node& node) {
  const auto is_empty = [](const Value& x) { return x->size() == 0; };
  if (node.op == Op::Get || std::ranges::none_of(node.inputs, is_empty)) return nullptr;
  if (node.op == Op::Concat) {
    Values parts = node.inputs;
    std::erase_if(parts, is_empty);
    return concat(parts, node.as<Joining>().axis);
  }
  const Op combiner = has(node.op, kCombines) ? node.as<Combining>().combiner : Op::Add;
  return broadcast(identity_of(combiner, node.dtype()), node.shape());
}

// Something simpler than `node`, or null.
Value apply_rules(const Node& node) {
  if (has_several_results(node.op) || node.op == Op::WriteRow) return nullptr;
  if (node.size() == 0) {
    const bool is_plain = node.op == Op::Broadcast && node.inputs[0]->size() == 1 &&
                          generated_source(node) != nullptr;
    return is_plain || node.op == Op::Parameter ? nullptr : full(node.type, 0);
  }
  if (Value simpler = simplify_empty_operand(node)) return simpler;
  if (is_view(node.op)) return simplify_view(node);
  if (node.op == Op::Concat) return rejoin_slices(node);
  if (!is_elementwise(node.op)) return nullptr;
  if (Value simpler = drop_identity(node)) return simpler;
  return compute_before_broadcast(node);
}

class Simplifier {
 public:
  Values run(const Values& results) {
    const auto is_finished = [&](const Node& node) { return finished_.contains(&node); };
    return rewrite(results, is_finished, [&](const Value&, const Value& copy) {
      if (copy->op == Op::Custom) {
        if (copy->as<CustomLayout>().kind != CustomKind::Unknown)
          return run(inline_custom(*copy, copy->inputs));
        met_unknown_ = true;
      }
      const Value node = canonical(copy);
      if (!has_several_results(node->op)) return Values{node};
      Values all = results_of(node);
      for (Value& result : all) result = canonical(result);
      return all;
    });
  }

  // Whether a Custom may be left.
  [[nodiscard]] bool met_unknown() const { return met_unknown_; }

 private:
  // Recurses only through the few nodes that a rule has just made.
  Value canonical(const Value& node) {
    if (node->op == Op::Parameter || finished_.contains(node.get())) return node;
    Values inputs;
    for (const Value& input : node->inputs) inputs.push_back(canonical(input));
    const Value copy = inputs == node->inputs ? node : with_inputs(*node, inputs);
    if (const Value simpler = apply_rules(*copy)) return canonical(simpler);

    std::string key;
    append_signature(key, *copy);
    for (const Value& input : inputs) append_bytes(key, input->serial);
    const Value& first = by_key_.try_emplace(std::move(key), copy).first->second;
    finished_.insert(first.get());
    return first;
  }

  bool met_unknown_ = false;
  std::unordered_map<std::string, Value> by_key_;
  std::unordered_set<const Node*> finished_;
};

}  // namespace

Values simplify(const Values& results) {
  transforms::legalise(results);
  Simplifier simplifier;
  Values simpler = simplifier.run(transforms::lower_complex(results));
  if (!simplifier.met_unknown()) return simpler;
  for (const Value& node : topological_order(simpler)) {
    if (node->op != Op::Custom) continue;
    fail<UnsupportedError>("custom_vjp: received a derivative through more than ",
                           kMostCustomOrders, " rules that call each other, expected at most that");
  }
  return simpler;
}

}  // namespace tindra::compiler
