// The compiler's front door: from a graph to stages of tasks over numbered buffers.
#pragma once

#include <string>
#include <vector>

#include "device/device.h"

namespace tindra::compiler {

// The state that a program changes.
struct Updates {
  // The graph's last results replace these parameters, in place, and are not returned.
  std::vector<int> parameters;
  // Whether those writes wait for every index check, and are held back if one fails.
  bool guarded = false;
};

struct Plan {
  // The size of each buffer: the parameters, the returned results, then the temporaries.
  std::vector<int64_t> bytes;
  int first_temporary = 0;
  std::vector<backend::Stage> stages;
  bool checks_indices = false;
  // The choice of implementation for each big operation, with reasons.
  std::vector<std::string> notes;
};

Plan make_plan(const ir::Graph& graph, const Updates& updates, const backend::Device& device);

}  // namespace tindra::compiler
