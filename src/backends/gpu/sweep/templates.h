// The two kernel templates of a Sweep.
#pragma once

#include "backends/gpu/sweep/sweep.h"

namespace tindra::gpu {

// A block for each row. Sweeps of one wave share a launch where they can.
std::string row_sweep_refusal(const ir::Node& node, const backend::Facts& facts);
void add_row_sweeps(WaveSource& wave, const Tasks& tasks);

// All blocks together at each step. Sweeps of one wave share the device where that is quicker.
void add_grid_sweeps(WaveSource& wave, const Tasks& tasks);

}  // namespace tindra::gpu
