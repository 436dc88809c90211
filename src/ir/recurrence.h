// The recurrence primitive: a loop over time of matrix products and an element-wise cell.
//
// Rows of the batch never interact. Every value of a step is one number for each of `units` units,
// and an array that holds several has them side by side. The cell is a graph of scalars that is
// applied to every unit, at each step that the mask lets through. It takes
//     the inputs, the gates, the constants, the states
// and returns
//     the new states, the outputs, a vector for each gate.
// Gate g is vector g times the g-th square of the recurrent kernel. That vector may depend on
// earlier gates, and gates that share one come together.
//
// Recurrence returns each output as (batch, steps, units), in the order of the inputs, and then the
// final states. A masked step repeats the last output, or gives zeros before the first.
// RecurrenceGrad takes the same operands and then a cotangent for each of those results. It returns
// the cotangents of every operand but the mask.
#pragma once

#include <optional>

#include "ir/node.h"

namespace tindra::ir {

// The positions of the operands. The feeds follow the states.
constexpr std::size_t kMask = 0;             // (batch, steps)
constexpr std::size_t kRecurrentKernel = 1;  // (units, gates * units)
constexpr std::size_t kConstants = 2;        // (batch, constants * units): biases, dropout masks
constexpr std::size_t kFirstState = 3;       // Each (batch, units).

// A source of some of the cell's inputs: an operand of (batch, steps, features), which is either
// those inputs or is projected to them by the next operand, a kernel of (features, inputs * units).
struct Feed {
  std::size_t operand;
  bool projected;
  int64_t features, first_input, inputs;
};

struct RecurrenceForm {
  bool reverse;
  int64_t states;
  std::vector<bool> projected;  // For each feed.
  // If its products were written with 16-bit floats, that type. They may round their operands to
  // it.
  std::optional<DType> narrow;
  // The gates whose square is all ones, and needs no cotangent. Each gives every unit the sum of
  // its vector, which a back end may compute as such.
  std::vector<int64_t> sums;
  int64_t outputs = 0;

  void describe(Fields& fields) const;
};

struct RecurrenceLayout {
  bool reverse = false;
  DType dtype = DType::Float32;
  int64_t batch = 0, steps = 0, units = 0;
  int64_t inputs = 0, gates = 0, constants = 0, states = 0, outputs = 0;
  std::vector<Feed> feeds;
  std::size_t operands = 0;  // Of a Recurrence.
};

// Of a node that has a Recurrence's attributes, and begins with its operands.
RecurrenceLayout recurrence_layout(const Node& node);

// It fills in the form's outputs.
Values recurrence(std::shared_ptr<const Graph> cell, Values operands, RecurrenceForm form);
Values recurrence_grad(const Node& forward, const Values& cotangents);

// The same recurrence on operands of another batch or length.
Values recurrence_like(const Node& node, Values operands);

// A feed's inputs at every step, as (batch, steps, inputs * units).
Value inputs_of(const Feed& feed, const Values& operands);

// For each step along `axis` of a mask, whether it or one before it is unmasked.
Value steps_seen(const Value& mask, std::size_t axis, bool reverse);

// Whether `graph` is made only of scalar arithmetic.
bool is_cell(const Graph& graph);

// Applies a cell to arrays of `shape`.
Values apply_cell(const Graph& cell, const Values& arguments, const Shape& shape);

}  // namespace tindra::ir
