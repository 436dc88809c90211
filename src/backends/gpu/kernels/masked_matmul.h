// A product that skips the masked steps of a batch of sequences, a chunk of steps at a time.
#pragma once

#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {

// Which axis of `a` runs along the steps, for which `mask` has a flag each.
enum class Steps : std::uint8_t { Rows, Depth };

// The matrix `a` times `b`. Masked rows of the result may hold anything. Along the depth, the
// masked terms must be zeros.
ir::Value masked_matmul(const ir::Value& a, const ir::Value& b, const ir::Value& mask, Steps steps);

Template split_masked_matmul(const backend::DeviceProperties& properties);
Template tiled_masked_matmul();

}  // namespace tindra::gpu
