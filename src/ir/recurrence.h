// The recurrence primitive: two matrix products and an element-wise cell at each step of a row.
//
// At each step that the mask lets through, the input is multiplied by the kernel and the first
// state by the recurrent kernel. Each product is cut into gates of one value per unit. The cell, a
// graph of scalars that is applied to every unit, takes
//     the input's gates, the state's gates, the constants (such as biases), the states
// and returns the new states, the first of which is the step's output.
//
// Recurrence returns the outputs as (batch, steps, units), in the order of the inputs, and then the
// final states. RecurrenceGrad takes the same operands and then a cotangent for each of those
// results. It returns the cotangents of every operand but the mask.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// The positions of the operands.
constexpr std::size_t kInputs = 0;           // (batch, steps, features)
constexpr std::size_t kMask = 1;             // (batch, steps)
constexpr std::size_t kKernel = 2;           // (features, gates * units)
constexpr std::size_t kRecurrentKernel = 3;  // (units, gates * units)
constexpr std::size_t kConstants = 4;        // (constants, units)
constexpr std::size_t kFirstState = 5;       // Each (batch, units).

struct RecurrenceSizes {
  DType dtype = DType::Float32;
  int64_t batch = 0, steps = 0, features = 0, units = 0;
  int64_t gates = 0, constants = 0, states = 0;
  bool reverse = false;
  // Whether a masked step repeats the last output (zeros before the first) or gives zeros.
  bool hold_output = false;
};

// Of a Recurrence or a RecurrenceGrad.
RecurrenceSizes recurrence_sizes(const Node& node);

// The sizes as the attributes of a ForwardSweep or a BackwardSweep, and back. A back end expands
// the two primitives into sweeps over time, with operands and results of its own choosing.
std::vector<int64_t> sweep_attributes(const RecurrenceSizes& sizes);
RecurrenceSizes sweep_sizes(const Node& sweep);

Values recurrence(std::shared_ptr<const Graph> cell, Values operands, bool reverse,
                  bool hold_output);
Values recurrence_grad(const Node& forward, const Values& cotangents);

// Whether `graph` is made only of scalar arithmetic.
bool is_cell(const Graph& graph);

// Applies a cell to arrays of one shape.
Values apply_cell(const Graph& cell, const Values& arguments);

}  // namespace tindra::ir
