// From a cycle's operations on arrays to a cell's operations on scalars.
//
// Every array is seen as a matrix of the cycle's rows, and is cut into runs of columns, each of
// which is one scalar of the cell. The widest run gives the units, and narrower ones are padded.
#pragma once

#include <set>

#include "transforms/fusion/columns.h"
#include "transforms/fusion/iteration.h"

namespace tindra::transforms {

struct TracedCell {
  // A scalar of the cell, and the columns that it stands for.
  struct Run {
    ir::Value scalar;
    Columns columns;
  };
  // A parameter of the cell that stands for a product's `columns`, with the weights that give it.
  struct Projection : Run {
    ir::Value weights;
    Columns operand;   // Of a projected input.
    ir::Value vector;  // Of a gate, with its stage.
    int stage = 0;
    bool is_sum = false;  // Whether it is a gate whose weights are all ones.
  };

  int64_t units = 0;
  std::set<DType> product_types;  // In which its products were written.
  std::vector<Run> inputs, constants;
  std::vector<Projection> projected, gates;
  std::vector<std::vector<Run>> states;   // For each carry.
  std::vector<std::vector<Run>> exports;  // For each export.
};

TracedCell trace_cell(const Iteration& iteration, const Cycle& cycle);

}  // namespace tindra::transforms
