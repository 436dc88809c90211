// For front ends whose results are nested, and so have their axes only once they are known.
#pragma once

#include "core/function_ref.h"
#include "tindra/transforms.h"

namespace tindra {

// One call of `vmap`. It calls `out_axes` after `f`.
Arrays map_over(const Function& f, const Arrays& arguments, const MappedAxes& in_axes,
                FunctionRef<MappedAxes()> out_axes);

}  // namespace tindra
