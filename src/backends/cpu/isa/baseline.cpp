#include "backends/cpu/isa/kernels.h"
#include "backends/cpu/isa/triangular.h"

#ifdef __aarch64__
const tindra::cpu::VectorKernels tindra::cpu::kBaselineKernels = kernels_named("NEON");
#else
const tindra::cpu::VectorKernels tindra::cpu::kBaselineKernels = kernels_named("baseline");
#endif
const tindra::cpu::TriangularKernels tindra::cpu::kBaselineTriangular = triangular::kKernels;
