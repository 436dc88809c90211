#include "backends/cpu/isa/kernels.h"
#include "backends/cpu/isa/triangular.h"

const tindra::cpu::VectorKernels tindra::cpu::kAvx2Kernels = kernels_named("AVX2");
const tindra::cpu::TriangularKernels tindra::cpu::kAvx2Triangular = triangular::kKernels;
