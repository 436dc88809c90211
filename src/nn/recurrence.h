// The recurrences behind tindra/recurrent.h, with the further cells and masks that layers need.
#pragma once

#include "tindra/recurrent.h"

namespace tindra::nn {

enum class Cell : std::uint8_t { Lstm, Gru, GruResetBefore, Simple };

struct CellShape {
  std::int64_t gates;
  std::int64_t bias_rows;
  std::size_t states;
};
CellShape shape_of(Cell cell);

// Factors of the input, (batch, features), and of the state, (batch, units), that hold for every
// step. There are none, one for all gates, or one for each.
struct GateMasks {
  Arrays input, state;
};

RecurrentResult recur(Cell cell, const Array& inputs, const RecurrentWeights& weights,
                      const RecurrentOptions& options, const GateMasks& masks = {});

}  // namespace tindra::nn
