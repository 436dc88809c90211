#include "transforms/fusion/columns.h"

#include <algorithm>
#include <optional>

#include "ir/builder.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// The first axis that runs along a row.
std::optional<std::size_t> column_axis(const Shape& shape, int64_t rows) {
  for (std::size_t axis = 0; axis <= shape.size(); ++axis) {
    if (element_count(shape, 0, axis) == rows) return axis;
  }
  return std::nullopt;
}

// The column at which a slice starts, if it is one run of columns.
std::optional<int64_t> slice_start(const Node& slice, int64_t rows) {
  const Shape& from = slice.inputs[0]->shape();
  const auto axis = column_axis(from, rows);
  if (!axis) return std::nullopt;
  int64_t start = 0;
  bool must_be_whole = false;
  for (std::size_t i = 0; i < from.size(); ++i) {
    const bool whole = slice.shape()[i] == from[i];
    if (slice.as<Slicing>().steps[i] != 1 || (!whole && (i < *axis || must_be_whole)))
      return std::nullopt;
    must_be_whole |= i >= *axis && slice.shape()[i] > 1;
    start += slice.as<Slicing>().starts[i] * element_count(from, i + 1);
  }
  return start;
}

}  // namespace

bool moves_columns(const Node& node, int64_t rows) {
  switch (node.op) {
    case Op::Reshape: return true;
    case Op::Slice: return slice_start(node, rows).has_value();
    case Op::Concat: return element_count(node.shape(), 0, node.as<Joining>().axis) == rows;
    case Op::Transpose: {
      std::vector<int64_t> order = node.as<Permutation>().order;
      std::erase_if(order, [&](int64_t axis) { return node.inputs[0]->shape()[axis] == 1; });
      return std::ranges::is_sorted(order);
    }
    default: return false;
  }
}

Value as_matrix(const Columns& c, int64_t rows) {
  return slice_axis(reshape(c.node, {rows, c.node->size() / rows}), 1, c.first, c.count);
}

Columns source_of(const Columns& columns, int64_t rows) {
  const Node& node = *columns.node;
  int64_t first = columns.first + (node.op == Op::Slice ? slice_start(node, rows).value() : 0);
  auto input = node.inputs.begin();
  for (; first >= (*input)->size() / rows; ++input) first -= (*input)->size() / rows;
  return {*input, first, std::min(columns.count, (*input)->size() / rows - first)};
}

Value row_values(const Value& x, int64_t rows) {
  if (x->size() == rows) return x;
  if (x->op != Op::Broadcast || x->inputs[0]->size() != rows) return nullptr;
  const auto axis = column_axis(x->shape(), rows);
  return axis && element_count(x->inputs[0]->shape(), 0, *axis) == rows ? x->inputs[0] : nullptr;
}

}  // namespace tindra::transforms
