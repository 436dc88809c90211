// A recurrent cell as the forward and backward sweeps of a back end run it.
#pragma once

#include "ir/recurrence.h"

namespace tindra::transforms {

struct CellPasses {
  // The cell, with the saved values after the new states.
  ir::Graph forward;
  // Takes the saved values, the constants, the old states and the cotangents of the new states.
  // Returns the cotangents of the cell's parameters, in their order. That of the first state leaves
  // out the part that goes through the recurrent kernel.
  ir::Graph backward;
  int64_t saved = 0;
  // Whether the input's gates and the state's have the same cotangents, as when they are summed.
  bool gates_share_cotangents = false;
};

// Differentiates `cell`. It saves only what the backward pass needs and cannot recompute without
// the two matrix products: for an LSTM, the four gates after their activations.
CellPasses split_cell(const ir::Graph& cell, const ir::RecurrenceSizes& sizes);

}  // namespace tindra::transforms
