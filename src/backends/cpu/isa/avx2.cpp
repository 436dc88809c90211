#include "backends/cpu/isa/kernels.h"

const tindra::cpu::VectorKernels tindra::cpu::kAvx2Kernels = kernels_named("AVX2");
