// The definitions of Eigh and Svd: a fixed number of sweeps of plane rotations, many at a time.
#pragma once

#include "transforms/linalg/formula.h"

namespace tindra::transforms {

ir::Values define_eigh(const formula::Term& x);
ir::Values define_svd(const formula::Term& x);

}  // namespace tindra::transforms
