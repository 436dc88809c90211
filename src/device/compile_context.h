// All that a compilation knows beyond its graph and its device.
#pragma once

#include <vector>

namespace tindra::backend {

// The kernels of one function's earlier programs on one device, by that device's numbers for them.
// One that holds the very code of some tasks may run them, so that nothing is compiled. That
// changes which tasks share a launch, and never what a task computes or in what order.
struct CompileContext {
  std::vector<int> kernels;
  std::size_t earlier = 0;  // The rest are those of the program that is being compiled.
};

}  // namespace tindra::backend
