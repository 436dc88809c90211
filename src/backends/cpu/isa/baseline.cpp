#include "backends/cpu/isa/kernels.h"

const tindra::cpu::VectorKernels tindra::cpu::kBaselineKernels = kernels_named("baseline");
