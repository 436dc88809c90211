#include "backends/gpu/kernels/tiles.h"

#include "backends/gpu/codegen/text_template.h"
#include "backends/gpu/kernels/tiles.cuh.h"

namespace tindra::gpu {

std::string tile_library(const backend::DeviceProperties& properties, TileLayout layout,
                         int64_t columns, DType dtype) {
  // `wgmma` names each of its registers.
  const int64_t count = columns / 2;
  std::string registers, sums;
  for (int64_t i = 0; i < count; ++i) {
    registers += cat(i ? ",%" : "%", i);
    sums += cat(i ? ", " : "", "\"+f\"(sums[", i, "])");
  }
  const bool is_tf32 = dtype == DType::Float32;
  const char* half = dtype == DType::Float16 ? "f16" : "bf16";
  const char* type = is_tf32 ? "tf32" : half;
  return fill_in(
      cat(tiles_cuh::kText,
          layout == TileLayout::CoreMatrices ? tiles_cuh::kCoreMatrices : tiles_cuh::kPanels,
          layout == TileLayout::WeighedPanels ? tiles_cuh::kWeighing : ""),
      {{"has_warp_groups", int{properties.has_warp_groups()}},
       {"is_tf32", int{is_tf32}},
       {"N", columns},
       {"H", half},
       {"H2", cat(half, "x2")},
       {"wgmma", cat("wgmma.mma_async.sync.aligned.m64n", columns, is_tf32 ? "k8" : "k16", ".f32.",
                     type, '.', type, " {", registers, '}')},
       {"sums", sums},
       {"r0", count},
       {"r1", count + 1},
       {"r2", count + 2},
       {"r3", count + 3},
       {"r4", count + 4},
       {"r5", count + 5}});
}

}  // namespace tindra::gpu
