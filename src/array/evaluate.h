// Computing lazy nodes. But for `settle_checks`, callers hold the engine's lock.
#pragma once

#include "ir/node.h"
#include "runtime/program.h"

namespace tindra {

// Whether a graph takes it as data. A constant stays one, even after it has been read.
bool has_data(const ir::Node& node);

// Gives each node its data, as one program for each device. Nodes that are pinned to no device are
// computed on `fallback`, which may be ir::kAnywhere.
void evaluate_nodes(const ir::Values& nodes, int fallback = ir::kAnywhere);

// Runs just the index checks that `node` depends on, and waits for them. Throws their IndexError.
void settle_checks(const ir::Value& node);

// The data of an evaluated node, on `device`.
std::shared_ptr<runtime::Storage> storage_on(int device, ir::Node& node);

ir::Value data_node(ir::Type type, std::shared_ptr<runtime::Storage> storage, int placement);

// While one lives, evaluated nodes keep their inputs, because a derivative may go through them.
class KeepGraphs {
 public:
  KeepGraphs();
  ~KeepGraphs();
  KeepGraphs(const KeepGraphs&) = delete;
  KeepGraphs& operator=(const KeepGraphs&) = delete;

  // Whether one lives on this thread.
  static bool is_active();
};

}  // namespace tindra
