// Choosing an implementation for each big operation.
#pragma once

#include <string>
#include <vector>

#include "device/device.h"
#include "ir/graph.h"

namespace tindra::compiler {

// A graph whose every big operation the device can run as it stands.
struct Chosen {
  ir::Values results;
  // Has no entry for a Repeat, which the runtime does for every device.
  ir::NodeMap<const backend::Implementation*> implementations;
  // A line for each choice, with the reasons why better implementations refused.
  std::vector<std::string> notes;
};

// The one that a big operation would get, or null for its decomposition.
const backend::Implementation* implementation_for(const ir::Node& node,
                                                  const backend::Device& device);

// Simplifies `results` and expands big operations. Falling back on a costly decomposition warns
// once.
Chosen choose_implementations(const ir::Values& results, const backend::Device& device);

}  // namespace tindra::compiler
