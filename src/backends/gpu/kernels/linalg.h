// Factorisations and triangular solves.
#pragma once

#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {

std::vector<Template> linalg_templates(const backend::DeviceProperties& properties);

// Whether `linalg_block_code` does this primitive.
bool has_linalg_block_code(ir::Op op);

// Statements by which one block of `threads` does all of `node`, for a kernel that does more. Each
// string names a row-major array, in any memory, and is only subscripted. Every result needs one,
// which overlaps no other. All threads must get there, after a barrier that follows the operands'
// stores. The statements end with a barrier, and the names that they declare end with `_`.
std::string linalg_block_code(const ir::Node& node, const std::vector<std::string>& operands,
                              const std::vector<std::string>& results, int threads);

}  // namespace tindra::gpu
