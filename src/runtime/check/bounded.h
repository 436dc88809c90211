// Arithmetic that also says how far a correct device's result may be from the CPU's.
//
// No fixed tolerance would do: a difference of near numbers magnifies its operands' rounding, and a
// comparison near a tie may go either way. So each element carries its own bound.
#pragma once

#include "device/task.h"

namespace tindra::runtime {

struct Bounded {
  ir::Value value;
  // Null if it is exact. For floats the bound, where an infinity or a NaN allows anything. For the
  // other types, bools that mark the elements that may differ.
  ir::Value slack;
};

// An element-wise primitive, on flat operands.
Bounded bounded_compute(const backend::Instruction& instruction,
                        const std::vector<Bounded>& operands);

// The results of a big operation, of which only a Reduce's operand may have slack. Those that have
// no meaning on the CPU are left out. `product_epsilon` is how much more than float32 a product
// rounds.
std::vector<Bounded> bounded_operation(const backend::Task& task,
                                       const std::vector<Bounded>& operands,
                                       double product_epsilon);

// Bools that mark where `got` is out of bounds.
ir::Value is_out_of_bounds(const ir::Value& got, const Bounded& expected);

ir::Value is_nan(const ir::Value& x);

}  // namespace tindra::runtime
