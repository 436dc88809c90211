// The lazy graphs behind the user's arrays: what in them is still held, and how large they grow.
#pragma once

#include "ir/graph.h"

namespace tindra {

// The values behind `roots` that something else still refers to, and would compute again.
ir::Values held_values(const ir::Values& roots, ir::NodePredicate is_leaf);

// Notes a new lazy array. Now and then it computes those that have gone unread for long, so that a
// loop which never reads holds bounded memory.
void note_lazy_array(const ir::Value& node);
// Notes that the data of a new array takes so much memory.
void note_data(int64_t bytes);

// While one lives, the nodes that this thread makes bring that day nearer by at most `share` of it.
class QuietGrowth {
 public:
  explicit QuietGrowth(double share = 0);
  ~QuietGrowth();
  QuietGrowth(const QuietGrowth&) = delete;
  QuietGrowth& operator=(const QuietGrowth&) = delete;

 private:
  int64_t latest_;
};

}  // namespace tindra
