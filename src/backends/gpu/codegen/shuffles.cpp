#include "backends/gpu/codegen/shuffles.h"

#include "backends/gpu/codegen/shuffles.cuh.h"
#include "backends/gpu/codegen/text_template.h"

namespace tindra::gpu {

std::string shuffles(Language language, const backend::DeviceProperties& properties, int threads) {
  const int lanes = threads < properties.shuffle_lanes ? 1 : properties.shuffle_lanes;
  return fill_in(cat(shuffles_cuh::kText, lanes == 1                   ? shuffles_cuh::kNone
                                          : language == Language::Cuda ? shuffles_cuh::kCuda
                                          : language == Language::Hip  ? shuffles_cuh::kHip
                                                                       : shuffles_cuh::kOpenCl),
                 {{"lanes", lanes}});
}

}  // namespace tindra::gpu
