// The two kernel templates of a Sweep.
#pragma once

#include "backends/gpu/sweep/sweep.h"

namespace tindra::gpu {

// A block for each row. Sweeps of one stage share a launch where they can.
std::string row_sweep_refusal(const ir::Node& node, const backend::DeviceProperties& properties);
void add_row_sweeps(StageSource& kernels, const Tasks& tasks);

// All blocks together at each step. Sweeps of one stage share the device where that is quicker.
void add_grid_sweeps(StageSource& kernels, const Tasks& tasks);

}  // namespace tindra::gpu
