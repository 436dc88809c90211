// Laying a plan's temporaries out in one arena, where those that never live at once share space.
#pragma once

#include "compiler/plan.h"

namespace tindra::compiler {

struct MemoryPlan {
  std::vector<int64_t> offsets;          // Of each buffer that is a temporary.
  std::vector<int64_t> scratch_offsets;  // Of each stage.
  int64_t bytes = 0;
  int64_t piece_bytes = INT64_MAX;  // Nothing lies across a multiple of it.
};

// `scratch_bytes` has what each stage needs while it runs.
MemoryPlan plan_memory(const Plan& plan, const std::vector<int64_t>& scratch_bytes,
                       int64_t piece_bytes = INT64_MAX);

}  // namespace tindra::compiler
