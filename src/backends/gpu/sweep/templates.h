// The kernel templates of a Sweep.
#pragma once

#include "backends/gpu/sweep/sweep.h"

namespace tindra::gpu {

// A block for each row. Sweeps of one stage share a launch where they can.
std::string row_sweep_refusal(const ir::Node& node, const backend::DeviceProperties& properties);
void add_row_sweeps(StageSource& kernels, const Tasks& tasks);

// Teams of blocks, each with some of the rows, on tensor cores.
std::string team_sweep_refusal(const ir::Node& node, const backend::DeviceProperties& properties);
void add_team_sweeps(StageSource& kernels, const Tasks& tasks);

// All blocks together at each step. Sweeps of one stage share the device where that is quicker.
// Unless blocks `may_wait` for each other, each step is some launches.
void add_grid_sweeps(StageSource& kernels, const Tasks& tasks, bool may_wait);

}  // namespace tindra::gpu
