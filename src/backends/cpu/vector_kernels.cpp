#include "backends/cpu/vector_kernels.h"

#include <cstdlib>

#include "backends/cpu/isa/scalar_math.h"
#include "core/text.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tindra::cpu {

const ExponentRange kSingleExp{-105, 90}, kDoubleExp{-750, 711}, kSmallExpm1{-50, 50};

namespace {

#ifdef __x86_64__
// Clang's __builtin_cpu_supports is too recent in knowing it.
bool has_f16c() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit_F16C) != 0;
}
#endif

const VectorKernels& choose_kernels() {
  [[maybe_unused]] const std::string_view ceiling = isa_ceiling();
#ifdef __x86_64__
  if (ceiling != "baseline" && ceiling != "avx2" && __builtin_cpu_supports("avx512f") &&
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

std::string_view isa_ceiling() {
  const char* text = std::getenv("TINDRA_CPU_ISA");
  if (!text || !*text) return "amx";
  for (const std::string_view name : {"baseline", "avx2", "avx512", "avx512bf16", "amx"}) {
    if (name == text) return name;
  }
  fail("TINDRA_CPU_ISA is '", text, "', expected baseline, avx2, avx512, avx512bf16 or amx");
}

const VectorKernels& vector_kernels() {
  static const VectorKernels& kernels = choose_kernels();
  return kernels;
}

}  // namespace tindra::cpu
