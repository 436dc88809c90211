// The decompositions of Eigh and Svd: a fixed number of sweeps of plane rotations, many at a time.
#pragma once

#include "transforms/linalg/formula.h"

namespace tindra::transforms {

ir::Values decompose_eigh(const formula::Expr& x);
ir::Values decompose_svd(const formula::Expr& x);

}  // namespace tindra::transforms
