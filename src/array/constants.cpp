#include "array/constants.h"

#include <algorithm>

#include "compiler/simplify.h"
#include "core/vectors.h"
#include "ir/bodies.h"
#include "ir/builder.h"

namespace tindra {
namespace {

using namespace ir;

// The host may answer otherwise at each run, and the other ranks expect to be met at each.
bool asks_the_host(const Node& node) {
  return is_or_holds(node, [](const Node& x) { return has(x.op, kHasEffects); });
}

// With rows of a few elements, both a product and its derivative would waste most of each vector.
Values lay_out_narrow_matrices(const WithConstants& given, const Values& results) {
  constexpr int64_t kNarrow = 64, kTimesAsLong = 16;
  const auto varying = varying_nodes(given, results);
  return rewrite(results, [&](const Value& old, const Value& node) -> Values {
    if (node->op != Op::Matmul || std::min(node->shape()[1], node->shape()[2]) > 1) return {};
    Values operands = node->inputs;
    for (std::size_t i = 0; i < 2; ++i) {
      const Shape& shape = operands[i]->shape();
      const bool is_tall = shape[1] > shape[2];
      const int64_t narrow = shape[is_tall ? 2 : 1], length = shape[is_tall ? 1 : 2];
      if (varying.contains(old->inputs[i].get()) || narrow < 2 || narrow >= kNarrow ||
          length < kTimesAsLong * narrow)
        continue;
      // The copy is what is stored, and the product's derivative comes to an equal one.
      const Value stored = unary(
          Op::Copy, compiler::simplify({is_tall ? matrix_transpose(operands[i]) : operands[i]})[0]);
      operands[i] = is_tall ? matrix_transpose(stored) : stored;
    }
    return {with_inputs(*node, operands)};
  });
}

}  // namespace

std::unordered_set<const Node*> varying_nodes(const WithConstants& given, const Values& results) {
  Values sources = part(given.graph.parameters, 0, given.varying());
  for (const Value& node : topological_order(results))
    if (asks_the_host(*node)) sources.push_back(node);
  return dependents(sources, results);
}

Values on_values(const WithConstants& given, const Values& nodes) {
  const Values lazy =
      substitute(nodes, part(given.graph.parameters, given.varying()), given.constants);
  // Evaluation changes a node, so none may be the graph's own.
  Values own;
  for (const Value& node : lazy)
    own.push_back(std::ranges::count(given.constants, node) > 0 ? node : unary(Op::Copy, node));
  return own;
}

WithConstants without_unused(WithConstants all) {
  std::unordered_set<const Node*> used;
  for (const Value& node : topological_order(all.graph.results)) used.insert(node.get());
  WithConstants kept{{part(all.graph.parameters, 0, all.varying()), all.graph.results}, {}};
  for (std::size_t i = 0; i < all.constants.size(); ++i) {
    const Value& parameter = all.graph.parameters[all.varying() + i];
    if (!used.contains(parameter.get())) continue;
    kept.graph.parameters.push_back(parameter);
    kept.constants.push_back(all.constants[i]);
  }
  return kept;
}

WithConstants fold_constants(const WithConstants& given, int64_t most_bytes) {
  const Values results = lay_out_narrow_matrices(given, compiler::simplify(given.graph.results));
  const auto varying = varying_nodes(given, results);
  // A view costs nothing where it is used, and may be much larger than what it views.
  const auto is_folded = [&](const Node& node) {
    return !varying.contains(&node) && !is_view(node.op) && !generated_source(node) &&
           !has_several_results(node.op) && node.type.bytes() <= most_bytes;
  };
  WithConstants folded = given;
  Values nodes;
  std::unordered_map<std::string, Value> stand_ins;
  folded.graph.results = rewrite(results, is_folded, [&](const Value& old, const Value&) -> Values {
    if (!is_folded(*old) || old->op == Op::Parameter) return {};
    Values leaves;
    std::string key = structure_key(
        {old}, [&](const Node& node) { return node.op != Op::Copy && !is_view(node.op); }, leaves);
    key += std::to_string(leaves[0]->serial);
    Value& stand_in = stand_ins[key];
    if (!stand_in) {
      stand_in = folded.graph.parameters.emplace_back(parameter(old->type));
      nodes.push_back(old);
    }
    return {stand_in};
  });
  extend(folded.constants, on_values(given, nodes));
  return without_unused(std::move(folded));
}

}  // namespace tindra
