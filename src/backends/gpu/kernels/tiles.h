// The tile library, for kernels that use NVIDIA's matrix instructions.
#pragma once

#include <string>

#include "device/properties.h"
#include "tindra/dtype.h"

namespace tindra::gpu {

// How operands lie in shared memory. Panels need it aligned to this many bytes.
enum class TileLayout : std::uint8_t { CoreMatrices, Panels, WeighedPanels };
constexpr int kPanelAlignment = 1024;
constexpr int64_t kPanelRows = 64, kPanelBytes = 128 * kPanelRows;

// tiles.cuh, for products of `columns` columns. Operands of float32 are rounded to TF32.
std::string tile_library(const backend::DeviceProperties& properties, TileLayout layout,
                         int64_t columns, DType dtype = DType::BFloat16);

}  // namespace tindra::gpu
