// Computing lazy nodes. But for `settle_checks`, callers hold the engine's
// lock.
#pragma once

#include "ir/node.h"
#include "runtime/program.h"

namespace tindra {

// Whether a graph takes it as data. A constant stays one, even after it has been read.
bool has_data(const ir::Node& node);

// What the nodes behind those that are evaluated are part of.
enum class History : std::uint8_t {
  Private,    // A compiled graph may share them, so they must stay as they are.
  Shared,     // The user's arrays. Those that are still held get their data too.
  Overgrown,  // The same, and too long to come again.
};

// Gives each node its data, as one program for each device. Nodes that are pinned to no device are
// computed on `fallback`, which may be ir::kAnywhere.
void evaluate_nodes(const ir::Values& nodes, int fallback = ir::kAnywhere,
                    History history = History::Private);

// Runs just the index checks that `node` depends on, and waits for them. Throws their IndexError.
void settle_checks(const ir::Value& node);

// The data of an evaluated node, on `device`.
std::shared_ptr<runtime::Storage> storage_on(int device, ir::Node& node);

ir::Value data_node(ir::Type type, std::shared_ptr<runtime::Storage> storage, int placement);

}  // namespace tindra
