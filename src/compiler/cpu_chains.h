// Chains on the CPU, where they save only passes over arrays that are too large for the cache.
#pragma once

#include "compiler/plan.h"

namespace tindra::compiler {

// As `join_chains`, for a plan that has a large reduction. One that assigns variables is left as it
// is: a chain could bring a store forward, after which the program cannot be interrupted.
void join_cpu_chains(Plan& plan, const Updates& updates,
                     const backend::DeviceProperties& properties);

}  // namespace tindra::compiler
