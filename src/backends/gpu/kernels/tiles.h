// The tile library, tiles.cuh, for one width of product.
#pragma once

#include <string>

#include "device/properties.h"

namespace tindra::gpu {

// `columns` is a multiple of 8, up to 256.
std::string tile_library(backend::TensorCores cores, int64_t columns);

}  // namespace tindra::gpu
