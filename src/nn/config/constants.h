// Arrays that a model's description spells out.
#pragma once

#include "tindra/array.h"
#include "tindra/json.h"

namespace tindra::nn {

// Whether it is how Keras writes an array of NumPy's or of a backend's.
bool is_stored_array(const Json& value);
// From that, a number or nested lists. Floats of 64 bits become `floats`, and integers of 64 bits
// get 32 if they fit, as they do in Keras.
Array constant_of(const Json& value, DType floats);

}  // namespace tindra::nn
