// Which values a GPU had better compute again than write and read.
#pragma once

#include <unordered_set>

#include "compiler/group.h"

namespace tindra::compiler {

using NodeSet = std::unordered_set<const ir::Node*>;

// Given a first grouping of `results`, finds stored values that are all element-wise functions of
// one array which is smaller than they are together, as the parts of an activation are that its
// derivative needs. Returns them, with what lies between them and that array.
NodeSet worth_recomputing(const ir::Values& results, const Groups& groups,
                          const backend::DeviceProperties& properties);

}  // namespace tindra::compiler
