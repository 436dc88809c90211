// The first half of fusion: which values reach memory, and which are computed where they are used.
#pragma once

#include "compiler/choose.h"
#include "compiler/lower.h"
#include "compiler/plan.h"

namespace tindra::compiler {

// One value that is written, with all that is computed on the way to it; or one big operation.
struct Group {
  struct Read {
    int buffer;
    // Whether each position of the group's loop reads just the element at that position.
    bool aligned;
  };

  // What the loop computes. For a big operation, the buffer of its only result, and the operand
  // too if the task's loop yields it.
  Root root;
  backend::Task task;  // For a big operation.
  std::vector<Read> reads;
  int weight = 0;  // Roughly its instructions.
  bool checks_indices = false;
  int updates = backend::kNone;  // The parameter that its value is to replace.
  // For a Scatter, the buffer of its operand. `place_scatters` gives its own buffer that value.
  int scatters_into = backend::kNone;
  std::vector<int> follows;  // Groups that must be in earlier stages, beside its producers.
};

std::vector<int> written_buffers(const Group& group);

struct Groups {
  std::vector<Group> groups;  // Producers come before their consumers.
  ir::NodeMap<int> stored;    // The buffer of each node that its consumers load.
  std::vector<int64_t> bytes;
  int first_result = 0;
  int first_temporary = 0;
  // Of each buffer, the one whose memory it has, which is most often itself. Empty if all are.
  std::vector<int> homes;
};

Groups group_nodes(const ir::Values& parameters, const Chosen& chosen, const Updates& updates,
                   const backend::DeviceProperties& properties);

}  // namespace tindra::compiler
