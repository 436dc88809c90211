#include "backends/cpu/vector_kernels.h"

#include <cstdlib>

#include "core/text.h"

namespace tindra::cpu {
namespace {

const VectorKernels& choose_kernels() {
  const char* text = std::getenv("TINDRA_CPU_ISA");
  const std::string_view ceiling = text && *text ? text : "avx512";
  if (ceiling != "baseline" && ceiling != "avx2" && ceiling != "avx512") {
    fail("TINDRA_CPU_ISA is '", ceiling, "', expected baseline, avx2 or avx512");
  }
#ifdef __x86_64__
  if (ceiling == "avx512" && __builtin_cpu_supports("avx512f") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    return kAvx512Kernels;
  }
  if (ceiling != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return kAvx2Kernels;
  }
#endif
  return kBaselineKernels;
}

}  // namespace

const VectorKernels& vector_kernels() {
  static const VectorKernels& kernels = choose_kernels();
  return kernels;
}

}  // namespace tindra::cpu
