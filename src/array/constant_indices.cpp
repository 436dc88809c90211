// Segments whose indices never change, as tables of their members.
#include <algorithm>
#include <map>

#include "array/access.h"
#include "array/constants.h"
#include "array/contexts.h"
#include "array/evaluate.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra {
namespace {

using namespace ir;

// Row r lists the positions that hold r, and then -1.
struct Table {
  std::vector<int64_t> positions;
  int64_t rows, width;
  // The segment of each row. Empty if the rows are the segments themselves.
  std::vector<int64_t> owners;
};

// A few long segments would make every row long, so they are cut into pieces.
Table tabulate(const std::vector<int64_t>& indices, int64_t segments) {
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
  std::vector<int64_t> next(segments);
  for (int64_t segment = 0; segment < segments; ++segment) {
    next[segment] = table.rows * table.width;
    table.rows += is_last ? 1 : ceil_div(counts[segment], table.width);
    if (!is_last) table.owners.resize(table.rows, segment);
  }
  table.positions.assign(table.rows * table.width, -1);
  for (int64_t i = 0; i < count; ++i) {
    if (is_kept(indices[i])) table.positions[next[indices[i]]++] = i;
  }

  return table;
}

}  // namespace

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
      owners = table.owners;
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
        const auto combiner = node->as<Combining>().combiner;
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
