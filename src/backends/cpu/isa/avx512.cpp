#include "backends/cpu/isa/kernels.h"

const tindra::cpu::VectorKernels tindra::cpu::kAvx512Kernels = kernels_named("AVX-512");
