// A recurrent cell as the forward and backward sweeps of a back end run it.
#pragma once

#include "ir/recurrence.h"

namespace tindra::transforms {

// Gates that come from one vector.
struct Product {
  ir::Value vector;
  int64_t first_gate, gates;
  // Products of one stage do not depend on each other, and have the same number of gates.
  int stage;
};

std::vector<Product> products_of(const ir::Graph& cell, const ir::RecurrenceLayout& s);

struct CellPasses {
  std::vector<Product> products;
  int stages = 0;
  int64_t saved = 0;
  // Takes what the cell takes. Returns the new states, the outputs, each product's vector, and the
  // saved values.
  ir::Graph forward;
  // Takes the saved values, the constants, the old states, and then the cotangents of the
  // new states, of the outputs and of each product's vector. Returns the cotangents of the cell's
  // parameters, and then each product's vector again.
  ir::Graph backward;
};

// Differentiates `cell`. It saves only what the backward pass needs and cannot recompute without
// matrix products: for an LSTM, the four gates after their activations.
CellPasses split_cell(const ir::Graph& cell, const ir::RecurrenceLayout& s);

// Whether `graph` uses two of its parameters only as terms of one sum.
bool only_sums(const ir::Graph& graph, std::size_t first, std::size_t second);

// A step is a phase of arithmetic, and another after each stage of products. Given the phase in
// which each parameter of `graph` is known, returns the first in which each result can be.
std::vector<int> first_phases(const ir::Graph& graph, const std::vector<int>& known);

}  // namespace tindra::transforms
