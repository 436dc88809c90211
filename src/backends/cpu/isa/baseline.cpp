#include "backends/cpu/isa/kernels.h"
#include "backends/cpu/isa/triangular.h"

const tindra::cpu::VectorKernels tindra::cpu::kBaselineKernels = kernels_named("baseline");
const tindra::cpu::TriangularKernels tindra::cpu::kBaselineTriangular = triangular::kKernels;
