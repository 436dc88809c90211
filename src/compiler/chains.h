// The last step of fusion, which gives a kernel several reductions.
#pragma once

#include "compiler/plan.h"

namespace tindra::compiler {

// Joins loops and reductions in chains, which `backend::Chain` describes. A task moves up into the
// stage of those that it joins, if all else that it needs is done before that stage.
void join_chains(Plan& plan, const backend::DeviceProperties& properties);

}  // namespace tindra::compiler
