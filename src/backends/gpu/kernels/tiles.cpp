#include "backends/gpu/kernels/tiles.h"

#include "backends/gpu/codegen/text_template.h"
#include "backends/gpu/kernels/tiles.cuh.h"

namespace tindra::gpu {

std::string tile_library(backend::TensorCores cores, int64_t columns) {
  // `wgmma` names each of its registers.
  const int64_t count = columns / 2;
  std::string registers, sums;
  for (int64_t i = 0; i < count; ++i) {
    registers += cat(i ? ",%" : "%", i);
    sums += cat(i ? ", " : "", "\"+f\"(sums[", i, "])");
  }
  return fill_in(tiles_cuh::kText,
                 {{"has_warp_groups", int{cores == backend::TensorCores::WarpGroup}},
                  {"N", columns},
                  {"shape", cat("m64n", columns, "k16")},
                  {"operands", cat('{', registers, "}, {%", count, ",%", count + 1, ",%", count + 2,
                                   ",%", count + 3, "}, %", count + 4)},
                  {"adds", count + 5},
                  {"sums", sums}});
}

}  // namespace tindra::gpu
