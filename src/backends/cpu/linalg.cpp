#include "backends/cpu/kernels.h"

namespace tindra::cpu {

std::vector<backend::Implementation> linalg_implementations() { return {}; }

}  // namespace tindra::cpu
