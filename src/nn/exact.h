// Conversions to integers that never change a value.
#pragma once

#include <string>

#include "tindra/array.h"

namespace tindra::nn {

// `x` as the integer type `dtype`. An element that this would change, as it would a NaN or a
// fraction, fails the device's index check, whose error begins with `what`.
Array exact_integers(const Array& x, DType dtype, const std::string& what);

}  // namespace tindra::nn
