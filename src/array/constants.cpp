#include "array/constants.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "array/access.h"
#include "array/contexts.h"
#include "array/evaluate.h"
#include "compiler/simplify.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra {
namespace {

using namespace ir;

std::unordered_set<const Node*> varying_nodes(const WithConstants& given, const Values& results) {
  std::unordered_set<const Node*> varying;
  for (std::size_t i = 0; i < given.varying(); ++i) varying.insert(given.graph.parameters[i].get());
  for (const Value& node : topological_order(results)) {
    if (std::ranges::any_of(node->inputs,
                            [&](const Value& x) { return varying.contains(x.get()); }))
      varying.insert(node.get());
  }
  return varying;
}

// `nodes`, which depend only on constants, on those constants' values.
Values on_values(const WithConstants& given, const Values& nodes) {
  const Values lazy =
      substitute(nodes, part(given.graph.parameters, given.varying()), given.constants);
  // Evaluation changes a node, so none may be the graph's own.
  Values own;
  for (const Value& node : lazy)
    own.push_back(std::ranges::count(given.constants, node) > 0 ? node : unary(Op::Copy, node));
  return own;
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

// Row r lists the positions that hold r, and then -1.
struct Table {
  std::vector<int64_t> positions;
  int64_t rows, width;
};

// A few long segments would make every row long, so they are cut into pieces. `indices` becomes the
// segment of each row, or empty if the rows are the segments themselves.
Table tabulate(std::vector<int64_t>& indices, int64_t segments) {
  std::vector<int64_t> counts(segments);
  const auto is_kept = [&](int64_t index) { return index >= 0 && index < segments; };
  for (const int64_t index : indices) {
    if (is_kept(index)) ++counts[index];
  }
  const int64_t count = std::ssize(indices),
                longest = std::max<int64_t>(std::ranges::max(counts), 1);
  const int64_t used = std::max<int64_t>(segments - std::ranges::count(counts, 0), 1);
  const bool is_last = longest <= 2 || longest <= 3 * (count + segments) / segments;
  Table table{{}, 0, is_last ? longest : std::max<int64_t>(2, ceil_div(count, used))};
  std::vector<int64_t> next(segments), owners;
  for (int64_t segment = 0; segment < segments; ++segment) {
    next[segment] = table.rows * table.width;
    table.rows += is_last ? 1 : ceil_div(counts[segment], table.width);
    if (!is_last) owners.resize(table.rows, segment);
  }
  table.positions.assign(table.rows * table.width, -1);
  for (int64_t i = 0; i < count; ++i) {
    if (is_kept(indices[i])) table.positions[next[indices[i]]++] = i;
  }
  indices = std::move(owners);
  return table;
}

// Drops the constants that nothing uses any more.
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

}  // namespace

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

WithConstants sort_constant_indices(const WithConstants& given, int device) {
  const auto varying = varying_nodes(given, given.graph.results);
  WithConstants sorted = given;

  std::map<std::pair<const Node*, int64_t>, Values> tables;
  const auto tables_for = [&](const Value& indices, int64_t segments) {
    Values& levels = tables[{indices.get(), segments}];
    if (!levels.empty()) return levels;
    const auto lock = lock_engine();
    const Values value = on_values(given, {indices});
    evaluate_nodes(value, device);
    std::vector<int64_t> owners = array_of(value[0]).to_vector<int64_t>();
    while (!owners.empty()) {
      const Table table = tabulate(owners, segments);
      sorted.constants.push_back(node_of(Array(table.positions, {table.rows, table.width})));
      levels.push_back(
          sorted.graph.parameters.emplace_back(parameter(sorted.constants.back()->type)));
    }
    return levels;
  };
  sorted.graph.results =
      rewrite(given.graph.results, [&](const Value& old, const Value& node) -> Values {
        if (node->op != Op::Segment || varying.contains(old->inputs[1].get()) ||
            node->size() == 0 || node->inputs[0]->size() == 0)
          return {};
        const auto combiner = static_cast<Op>(node->attributes[0]);
        Value totals = node->inputs[0];
        for (const Value& positions : tables_for(old->inputs[1], node->shape()[0])) {
          const Value members = gather(totals, positions);
          const Value is_member = reshape(binary(Op::LessEqual, like(positions, 0), positions),
                                          joined(positions->shape(), Shape{1}));
          const Value padding = broadcast(identity_of(combiner, node->dtype()), members->shape());
          totals = reduce(combiner,
                          select(broadcast(is_member, members->shape()), members, padding), {1});
        }
        return {totals};
      });
  return without_unused(std::move(sorted));
}

}  // namespace tindra
