// For each primitive, which elements of its operands some elements of its result come from.
#pragma once

#include <functional>

#include "ir/node.h"

namespace tindra::pruning {

using Positions = std::vector<int64_t>;
// Positions along each axis, which stand for the elements at all of their combinations.
using Box = std::vector<Positions>;

Box whole_box(const Shape& shape);
Shape extents_of(const Box& box);
// Ascending, and each once.
Positions distinct(Positions positions);
// Where each of `wanted` is among the ascending `held`.
Positions places_among(const Positions& held, const Positions& wanted);

// How to compute a part of a node.
struct Rule {
  // What it gives, which is at least what was wanted. Of several results, only the first axis is
  // cut, and this is that axis alone, or nothing if they are whole.
  Box held;
  std::vector<Box> needs;  // From each operand.
  // From those parts of the operands, to the part of each result.
  std::function<ir::Values(const ir::Values& parts)> build;
};

// The positions of `wanted` ascend. The node is not a Get.
Rule rule_for(const ir::Value& node, const Box& wanted);

}  // namespace tindra::pruning
