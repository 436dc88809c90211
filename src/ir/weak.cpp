#include "ir/weak.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {
namespace {

// This bounds the history that the state of a loop can hold on to.
constexpr int kMostWeakDepth = 64;
constexpr int64_t kFewElements = 1024;

bool passes_weakness(Op op) {
  return has(op, kTabled) || is_view(op) || op == Op::Concat || op == Op::Gather ||
         op == Op::Reduce || op == Op::Cumulative || op == Op::Matmul;
}

Value widening_cast(const Value& x) {
  return make_node(Op::Cast, {DType::Float64, x->shape()}, {x});
}

// A derivative may be taken with respect to a Copy, and then must not go round it.
Value widen(const Value& x, bool through_copies, NodeMap<Value>& done) {
  if (!x->weakness) return x;
  if (x->weakness.exact) return x->weakness.exact;
  if (const auto found = done.find(x.get()); found != done.end()) return found->second;
  Value wide;
  if (x->op == Op::Constant) {
    wide = constant(DType::Float64, x->weakness.number);
  } else if (x->op == Op::Cast) {
    wide = cast(x->inputs[0], DType::Float64);
  } else {
    Values inputs;
    for (const Value& input : x->inputs) inputs.push_back(widen(input, through_copies, done));
    if (x->op == Op::Copy && through_copies) {
      const Value rounded = widening_cast(x->inputs[0]);
      const Value lost = select(binary(Op::Equal, inputs[0], rounded), like(rounded, 0),
                                binary(Op::Sub, inputs[0], rounded));
      wide = binary(Op::Add, widening_cast(x), unary(Op::StopGradient, lost));
    } else {
      wide = make_node(x->op, {DType::Float64, x->shape()}, std::move(inputs), x->attributes);
    }
  }
  if (wide->serial > x->serial && wide->placement == kAnywhere) wide->placement = x->placement;
  return done[x.get()] = wide;
}

}  // namespace

Value weak_constant(double value) {
  Value node = constant(DType::Float32, value);
  node->weakness = {.depth = 1, .number = value};
  return node;
}

Value weak_cast(const Value& x) {
  Value node = cast(x, DType::Float32);
  node->weakness = {.depth = 1, .holds_arrays = !generated_source(*x)};
  return node;
}

void make_weak(Node& data, Value exact) { data.weakness = {.depth = 1, .exact = std::move(exact)}; }

Weakness inherited_weakness(const Node& node) {
  if (node.dtype() != DType::Float32 || !passes_weakness(node.op)) return {};
  Weakness weakness;
  for (const Value& input : node.inputs) {
    const bool is_float = is_floating(input->dtype());
    if (is_float && !input->weakness) return {};
    const bool holds_arrays = is_float ? input->weakness.holds_arrays : !generated_source(*input);
    // A mean that is kept must not keep the large array that it is the mean of.
    if (holds_arrays && input->size() > std::max(node.size(), kFewElements)) return {};
    weakness.holds_arrays |= holds_arrays;
    weakness.depth = std::max(weakness.depth, input->weakness.depth + 1);
  }
  return weakness.depth > kMostWeakDepth ? Weakness{} : weakness;
}

Value exact_value(const Value& x) {
  NodeMap<Value> done;
  return widen(x, true, done);
}

void remember_exact_value(const Value& x) {
  NodeMap<Value> done;
  if (x->weakness) x->weakness.exact = widen(x, false, done);
}

Value strong(const Value& x) {
  if (!x->weakness) return x;
  Value plain = x->op == Op::Copy ? unary(Op::Copy, x) : with_inputs(*x, x->inputs);
  plain->weakness = {};
  if (x->op == Op::Data) {
    plain->data = x->data;
    plain->placement = x->placement;
    plain->unchecked = x->unchecked;
  }
  if (plain->placement == kAnywhere) plain->placement = x->placement;
  return plain;
}

}  // namespace tindra::ir
