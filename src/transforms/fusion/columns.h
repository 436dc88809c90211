// Seeing any array as a matrix of so many rows, and following its columns through views.
#pragma once

#include <tuple>

#include "ir/node.h"

namespace tindra::transforms {

// Whether each row of `node` is just runs of columns from the same row of its inputs.
bool moves_columns(const ir::Node& node, int64_t rows);

struct Columns {
  ir::Value node;
  int64_t first, count;

  bool operator==(const Columns&) const = default;
  bool operator<(const Columns& other) const {
    return std::tie(node, first, count) < std::tie(other.node, other.first, other.count);
  }
};

// As (rows, count).
ir::Value as_matrix(const Columns& columns, int64_t rows);

// Where the leading columns come from, as many as lie side by side there. Requires moves_columns.
Columns source_of(const Columns& columns, int64_t rows);

// The array of one element for each row that `x` repeats along its rows, or null.
ir::Value row_values(const ir::Value& x, int64_t rows);

}  // namespace tindra::transforms
