#include "backends/gpu/kernels/linalg.h"

namespace tindra::gpu {

std::vector<Template> linalg_templates(const backend::Facts&) { return {}; }

}  // namespace tindra::gpu
