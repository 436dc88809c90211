// Putting a graph's sums over the ranks into a few large ones, in one order.
#pragma once

#include <string>

#include "ir/node.h"

namespace tindra::compiler {

struct Bucketed {
  ir::Values results;
  // The last token. It must be computed, so that every sum that starts is awaited.
  ir::Value token;
  // Equal on two ranks only if they make the same sums in the same order.
  std::string schedule;
};

// Replaces each AllReduce. With `shares_fault`, the last sum also tells every rank of a bad index.
Bucketed bucket_sums(const ir::Values& results, bool shares_fault);

}  // namespace tindra::compiler
