// Cotangents that know which of their elements no output depends on.
//
// Such an element, as of the branch that `where` does not take, has a derivative of exactly zero
// even if a slope behind it is infinite or NaN. Any other zero times an infinite slope stays NaN,
// since it may stand for any number: the slope of sqrt(x) squared at 0 is 1.
#pragma once

#include "ir/node.h"
#include "transforms/derivatives.h"

namespace tindra::transforms {

struct Cotangent {
  ir::Value value;  // Null stands for zero.
  // False where no output depends on the element, or null if that is nowhere. It is computed only
  // if a slope meets it.
  ir::Value used;
};

Cotangent operator+(const Cotangent& a, const Cotangent& b);

// As `derivative` and `slices_derivative`.
Cotangent pull_through(const ir::Value& node, const Cotangent& g, std::size_t input, Slopes slopes);
Cotangent pull_through_slices(const std::vector<std::pair<ir::Value, Cotangent>>& slices);

// Whether one of the nodes rules elements out by choosing -inf for them, as `logsumexp` does.
bool rules_out(const ir::Values& nodes);

// For a cotangent `g` of `x` whose unused elements are too dear to follow, as through a loop. They
// are taken to be its zeros at which `x` is not finite.
Cotangent with_inferred_use(const ir::Value& x, const ir::Value& g);

}  // namespace tindra::transforms
