// The open devices, and the lock that all work on them takes.
#pragma once

#include <mutex>

#include "runtime/context.h"

namespace tindra {

// Graphs can be built from any thread without it. It may be taken again by its holder. The wait
// for it can be interrupted.
[[nodiscard]] std::unique_lock<std::recursive_timed_mutex> lock_engine();

// Returns its id. It is not checked, and lasts as long as the process.
int add_device(std::unique_ptr<backend::Device> device);

// The context of a device's id.
runtime::Context& context_of(int device);

// The CPU's, where arrays from the host start out.
runtime::Context& host_context();

// The device for work pinned to `placement`, which may be ir::kAnywhere.
int resolve_placement(int placement);

}  // namespace tindra
