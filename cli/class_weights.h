// The value of --class-weight.
#pragma once

#include <cstdint>
#include <map>

#include "arguments.h"
#include "tindra/array.h"

namespace tindra::cli {

// From pairs such as "0=1,1=6.5", or from "balanced", which gives each class of the first `rows` of
// `targets` the same total weight.
std::map<std::int64_t, double> class_weights(const Arguments& arguments, const Array& targets,
                                             std::int64_t rows);

}  // namespace tindra::cli
