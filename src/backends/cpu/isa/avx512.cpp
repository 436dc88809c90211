#include "backends/cpu/isa/kernels.h"
#include "backends/cpu/isa/triangular.h"

const tindra::cpu::VectorKernels tindra::cpu::kAvx512Kernels = kernels_named("AVX-512");
const tindra::cpu::TriangularKernels tindra::cpu::kAvx512Triangular = triangular::kKernels;
