#include "transforms/complex.h"

#include "core/complex.h"
#include "core/interrupts.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/custom.h"
#include "ir/graph.h"
#include "ir/scan.h"

namespace tindra::transforms {
namespace {

using namespace ir;

Type interleaved_type(const Type& type) {
  return is_complex(type.dtype) ? Type{part_type(type.dtype), {type.size(), 2}} : type;
}

// A value's parts are itself if it is real, and otherwise its real and its imaginary part.
Value interleaved(const Values& parts) {
  if (parts.size() == 1) return parts[0];
  const Shape column{parts[0]->size(), 1};
  return concat({reshape(parts[0], column), reshape(parts[1], column)}, 1);
}

// The inverse, for a value of `type`.
Values deinterleaved(const Value& x, const Type& type) {
  if (!is_complex(type.dtype)) return {x};
  return {reshape(slice_axis(x, 1, 0, 1), type.shape), reshape(slice_axis(x, 1, 1, 1), type.shape)};
}

std::vector<Type> part_types(const std::vector<Type>& types) {
  std::vector<Type> all;
  for (const Type& type : types)
    all.insert(all.end(), is_complex(type.dtype) ? 2 : 1, {part_type(type.dtype), type.shape});
  return all;
}

std::size_t count_parts(const Values& values) { return part_types(types_of(values)).size(); }

class ComplexLowering {
 public:
  // Says what stands for a parameter.
  void give(const Value& parameter, Values parts) { parts_[parameter.get()] = std::move(parts); }

  void run(const Values& results) {
    const auto is_real = [](const Node& node) { return !node.has_complex; };
    for (const Value& node : topological_order(results, is_real)) {
      check_for_interrupt();
      if (!is_real(*node) && !parts_.contains(node.get())) parts_[node.get()] = lowered(node);
    }
  }

  [[nodiscard]] Values parts_of(const Value& x) const {
    return x->has_complex ? parts_.at(x.get()) : Values{x};
  }

 private:
  [[nodiscard]] Values all_parts(const Values& values) const {
    Values all;
    for (const Value& x : values) extend(all, parts_of(x));
    return all;
  }

  // For a node with several results, the parts of them all.
  [[nodiscard]] Values lowered(const Value& node) const {
    const bool is_pair = is_complex(node->dtype());
    if (node->inputs.empty() && !has_several_results(node->op))
      return is_pair ? Values{real_part(node), imag_part(node)} : Values{node};
    if (node->op == Op::Complex) return all_parts(node->inputs);
    if (node->op == Op::Real) return {parts_of(node->inputs[0]).front()};
    if (node->op == Op::Imag) return {parts_of(node->inputs[0]).back()};
    if (node->op == Op::Get) {
      const Value& all = node->inputs[0];
      const std::size_t first = part_types(part(all->results, 0, node->as<Pick>().result)).size();
      return part(parts_of(all), first, is_pair ? 2 : 1);
    }
    if (node->op == Op::Callback) return lowered_callback(*node);
    if (has_several_results(node->op)) return lowered_with_body(*node);
    if (!is_pair) return {with_inputs(*node, all_parts(node->inputs))};
    Values reals, imaginaries;
    for (const Value& input : node->inputs) {
      reals.push_back(parts_of(input).front());
      imaginaries.push_back(parts_of(input).back());
    }
    const Type type{part_type(node->dtype()), node->shape()};
    if (node->op == Op::AllReduce) {  // One message, at the place that the ranks agree on.
      const Value both = interleaved({reals[0], imaginaries[0]});
      return deinterleaved(make_node(node->op, both->type, {both}, node->attributes), node->type);
    }
    return {make_node(node->op, type, reals, node->attributes),
            make_node(node->op, type, imaginaries, node->attributes)};
  }

  [[nodiscard]] Values lowered_callback(const Node& node) const {
    Values operands, parts;
    std::vector<Type> types;
    for (const Value& input : node.inputs) operands.push_back(interleaved(parts_of(input)));
    types.reserve(node.results.size());
    for (const Type& type : node.results) types.push_back(interleaved_type(type));
    const Values results = make_results(node.op, types, operands, node.attributes, nullptr);
    for (std::size_t i = 0; i < results.size(); ++i)
      extend(parts, deinterleaved(results[i], node.results[i]));
    return parts;
  }

  // Each complex operand, parameter and result becomes two, side by side.
  [[nodiscard]] Values lowered_with_body(const Node& node) const {
    Attributes attributes = node.attributes;
    if (node.op == Op::Scan) {
      ScanLayout layout = node.as<ScanLayout>();
      layout.inputs = count_parts(part(node.inputs, layout.carries, layout.inputs));
      layout.carries = count_parts(part(node.inputs, 0, layout.carries));
      attributes = layout;
    } else if (node.op == Op::Custom) {
      CustomLayout layout = node.as<CustomLayout>();
      layout.arguments = count_parts(part(node.inputs, 0, layout.arguments));
      attributes = layout;
    }
    return make_results(node.op, part_types(node.results), all_parts(node.inputs), attributes,
                        node.body ? std::make_shared<Graph>(lowered_body(*node.body)) : nullptr);
  }

  static Graph lowered_body(const Graph& body) {
    ComplexLowering inner;
    for (const Value& x : body.parameters) {
      const Type type{part_type(x->dtype()), x->shape()};
      if (is_complex(x->dtype())) inner.give(x, {parameter(type), parameter(type)});
    }
    inner.run(body.results);
    return {inner.all_parts(body.parameters), inner.all_parts(body.results)};
  }

  NodeMap<Values> parts_;
};

}  // namespace

Values lower_complex(const Values& results) {
  ComplexLowering lowering;
  lowering.run(results);
  Values lowered;
  for (const Value& result : results) {
    const Values parts = lowering.parts_of(result);
    lowered.push_back(parts.size() == 1 ? parts[0] : complex(parts[0], parts[1]));
  }
  return lowered;
}

Graph lower_complex(const Graph& graph) {
  ComplexLowering lowering;
  Graph lowered{graph.parameters, {}};
  for (Value& x : lowered.parameters) {
    if (!is_complex(x->dtype())) continue;
    const Value stored = parameter(interleaved_type(x->type));
    lowering.give(x, deinterleaved(stored, x->type));
    x = stored;
  }
  lowering.run(graph.results);
  for (const Value& result : graph.results)
    lowered.results.push_back(interleaved(lowering.parts_of(result)));
  return lowered;
}

}  // namespace tindra::transforms
