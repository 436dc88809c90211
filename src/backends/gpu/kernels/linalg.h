// Factorisations and triangular solves.
#pragma once

#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {

std::vector<Template> linalg_templates(const backend::Facts& facts);

}  // namespace tindra::gpu
