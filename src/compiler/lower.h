// From a fused group of primitives to one Loop.
#pragma once

#include "compiler/index.h"
#include "core/function_ref.h"
#include "device/loop.h"

namespace tindra::compiler {

// A value that a loop computes at each position.
struct Root {
  ir::Value value;
  // Where it is stored. kNone makes it the loop's yield.
  int buffer = backend::kNone;
  // If set, where in the buffer each element goes.
  std::optional<View> destination;
  // If set, an int64 scalar: the buffer is a stack of such values, and this is the row.
  ir::Value row;
  // With a destination, the int64 offset to add for each index of its first axis. Nothing is stored
  // for a negative one.
  ir::Value offsets;
  // With any of those, the elements of the whole buffer.
  int64_t buffer_size = 0;
  bool guarded = false;
};

// Says where a node's elements come from: a buffer, kNone to compute them, or kAccumulator.
using SourceOf = FunctionRef<int(const ir::Node&)>;
constexpr int kAccumulator = -2;

// The roots have one size, and the loop's row-major position is theirs. It has as few axes as keep
// addresses linear.
backend::Loop lower(const std::vector<Root>& roots, SourceOf source_of);

// A loop that reads parameter i of `parameters` from buffer i.
backend::Loop lower(const std::vector<Root>& roots, const ir::Values& parameters);

}  // namespace tindra::compiler
