// The part of the tile library that has AMD's matrix instructions, MFMA and WMMA, as a table.
#pragma once

#include <string>

#include "device/properties.h"
#include "tindra/dtype.h"

namespace tindra::gpu {

// A wavefront adds the product of a 16 by `depth` matrix and a `depth` by 16 one to float32 sums.
//
// Lane 16 * group + line holds some of the left factor's row `line`, and the same of the right
// one's column: `each` adjacent elements, from `group * each % depth` on. It has sums of column
// `line`, whose rows are dealt to the groups in turn, `row_run` at a time.
struct MatrixInstruction {
  backend::MatrixCores first, last;  // The generations that have it.
  DType operands;
  const char* builtin;
  int lanes, depth, each, row_run;
  const char* modifiers = "";  // The builtin's last arguments.
};

// The one for factors of `dtype`, or null. It may need them widened.
const MatrixInstruction* matrix_instruction(const backend::DeviceProperties& properties,
                                            DType dtype);

// matrix_cores.cuh, for that instruction, and the shared memory that it needs for a tile.
std::string matrix_core_library(const MatrixInstruction& instruction);
std::int64_t matrix_core_shared_bytes(const MatrixInstruction& instruction, std::int64_t rows,
                                      std::int64_t columns, std::int64_t depth);

}  // namespace tindra::gpu
