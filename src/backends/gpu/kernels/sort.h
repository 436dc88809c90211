// A stable radix sort of rows of unsigned keys.
#pragma once

#include "backends/gpu/codegen/kernel_source.h"
#include "core/function_ref.h"

namespace tindra::gpu {

struct Sorting {
  int64_t rows, length;
  int64_t kept;  // How many of each row's greatest keys are wanted, in ascending order.
  int bits;      // Of a key.
  // An expression for the key at `i` of `row`.
  FunctionRef<std::string(KernelSource&)> key;
  // A statement that stores `key`, or the `position` that it came from, at `to` of `row`. If only
  // some are kept, `first` is the `to` of the least of them, and it is run for smaller ones too.
  FunctionRef<std::string(KernelSource&, int64_t first)> store;
  // Whether sorting is all that its task does. Otherwise short rows get no kernel of their own.
  bool is_whole_task = false;
};

// Returns the next free pass.
int add_sort(StageSource& stage, const Sorting& sorting);

}  // namespace tindra::gpu
