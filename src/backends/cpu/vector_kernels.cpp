#include "backends/cpu/vector_kernels.h"

#include <cstdlib>

#include "core/text.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tindra::cpu {
namespace {

#ifdef __x86_64__
// Clang's __builtin_cpu_supports is too recent in knowing it.
bool has_f16c() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit_F16C) != 0;
}
#endif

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
  if (ceiling != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      has_f16c()) {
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
