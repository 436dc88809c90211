// The second half of fusion: merging groups into tasks, and putting those in stages.
#pragma once

#include "compiler/group.h"

namespace tindra::compiler {

Plan schedule(Groups groups, const Updates& updates, const backend::DeviceProperties& properties);

}  // namespace tindra::compiler
