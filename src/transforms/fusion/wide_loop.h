// A loop of 16-bit floats as one of float32, which rounds nothing between its iterations.
#pragma once

#include <optional>

#include "ir/node.h"

namespace tindra::transforms {

struct WideLoop {
  ir::Values parameters, results;
};

bool holds_16_bits(const ir::Values& parameters, const ir::Values& results);

// Nothing if the body needs the very bits of a 16-bit float, or gives one to a body of its own.
std::optional<WideLoop> widen_loop(const ir::Values& parameters, const ir::Values& results);

// The type of the 16-bit floats that `x` was widened from, or else its own.
DType unwidened_type(const ir::Value& x);

}  // namespace tindra::transforms
