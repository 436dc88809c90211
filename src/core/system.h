// What the operating system tells a process, and does for it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "core/function_ref.h"

namespace tindra {

// "" if it is not set.
std::string environment_variable(const char* name);

// How many processors this process may run on.
int allowed_processor_count();

// The paths under `folder` that match a shell's `pattern`, in order.
std::vector<std::string> matching_paths(const std::string& folder, const std::string& pattern);

// Starts the program at `path`, with more `variables` after this process's own. Of each pair of
// `descriptors`, the child gets the first under the second's number. If it cannot, it returns 0 and
// sets errno.
pid_t spawn_process(const char* path, std::vector<std::string> words,
                    const std::vector<std::pair<int, int>>& descriptors,
                    std::vector<std::string> variables = {});
// Waits for a child to end. Returns the signal that ended it, or 0.
int await_process(pid_t child);

// Calls `alarm` from another thread if `work` outlasts `patience`.
void with_watchdog(FunctionRef<void()> work, std::chrono::seconds patience,
                   FunctionRef<void()> alarm);

}  // namespace tindra
