#include "ir/weak.h"

#include <algorithm>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {
namespace {

// This bounds the history that the state of a loop can hold on to.
constexpr int kMostWeakDepth = 128;
constexpr int64_t kFewElements = 1024;

bool passes_weakness(const Node& node) {
  return !node.body && !has(node.op, kLeaf | kHasEffects) && node.op != Op::Bitcast &&
         node.op != Op::Attention && (!is_floating(node.dtype()) || node.dtype() == DType::Float32);
}

Type widened_type(const Type& type) {
  return {type.dtype == DType::Float32 ? DType::Float64 : type.dtype, type.shape};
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
    const Value input = widen(x->inputs[0], through_copies, done);
    const DType dtype = widened_type(x->type).dtype;
    wide = input->dtype() == dtype ? input : make_node(Op::Cast, {dtype, x->shape()}, {input});
  } else {
    Values inputs;
    for (const Value& input : x->inputs) inputs.push_back(widen(input, through_copies, done));
    if (x->op == Op::Copy && x->is_watched && through_copies) {
      const Value rounded = widening_cast(x->inputs[0]);
      const Value lost = select(binary(Op::Equal, inputs[0], rounded), like(rounded, 0),
                                binary(Op::Sub, inputs[0], rounded));
      wide = binary(Op::Add, widening_cast(x), unary(Op::StopGradient, lost));
    } else if (has_several_results(x->op)) {
      std::vector<Type> types;
      for (const Type& type : x->results) types.push_back(widened_type(type));
      wide = make_results(x->op, std::move(types), inputs, x->attributes, nullptr)[0]->inputs[0];
    } else {
      wide = make_node(x->op, widened_type(x->type), std::move(inputs), x->attributes);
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
  if (x->weakness.depth == 0) node->weakness = {.depth = 1, .holds_arrays = !generated_source(*x)};
  return node;
}

void make_weak(Node& data, Value exact) { data.weakness = {.depth = 1, .exact = std::move(exact)}; }

Value row_parameter(const Value& whole) {
  Value row = parameter({whole->dtype(), without_leading(whole->shape())});
  if (whole->weakness && whole->dtype() == DType::Float32)
    make_weak(*row, parameter(widened_type(row->type)));
  return row;
}

void add_exact_rows(Values& wholes, Values& rows, const Values& results) {
  const auto is_older = [&](const Node& node) { return node.serial < rows[0]->serial; };
  if (std::ranges::none_of(rows, [](const Value& row) { return row->weakness.exact != nullptr; }))
    return;
  const Values used = topological_order(results, is_older);
  for (std::size_t i = 0, count = rows.size(); i < count; ++i) {
    const Value exact = rows[i]->weakness.exact;
    if (std::ranges::find(used, exact) == used.end()) continue;
    wholes.push_back(exact_value(wholes[i]));
    rows.push_back(exact);
  }
}

Weakness inherited_weakness(const Node& node) {
  Weakness weakness;
  bool is_lost = !passes_weakness(node);
  for (const Value& input : node.inputs) {
    const Weakness& own = input->weakness;
    if (is_floating(input->dtype()) && own.depth == 0) return {};
    const bool holds_arrays = own ? own.holds_arrays : !generated_source(*input);
    // A mean that is kept must not keep the large array that it is the mean of.
    is_lost |= own.depth == Weakness::kRounded ||
               (holds_arrays && input->size() > std::max(node.size(), kFewElements));
    weakness.holds_arrays |= holds_arrays;
    if (own.depth != 0) weakness.depth = std::max({weakness.depth, own.depth + 1, 1});
  }
  if (weakness.depth == 0) return {};
  if (!is_lost && weakness.depth <= kMostWeakDepth) return weakness;
  return {.depth = is_floating(node.dtype()) ? 0 : Weakness::kRounded};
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
  if (!x->weakness || x->dtype() != DType::Float32) return x;
  Value plain =
      x->op == Op::Copy || x->op == Op::Parameter ? unary(Op::Copy, x) : with_inputs(*x, x->inputs);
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
