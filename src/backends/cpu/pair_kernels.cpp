#include "backends/cpu/pair_kernels.h"

#include "backends/cpu/vector_kernels.h"

#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace tindra::cpu {

const PairKernels* pair_kernels(PairInstructions instructions) {
  if (&vector_kernels() != &kAvx512Kernels) return nullptr;
  const std::string_view ceiling = isa_ceiling();
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (instructions == PairInstructions::Amx) {
    constexpr unsigned kBfloat16AndTiles = 1U << 22 | 1U << 24;
    const bool has_it = __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 &&
                        (d & kBfloat16AndTiles) == kBfloat16AndTiles;
    return has_it && ceiling == "amx" ? &kAmxKernels : nullptr;
  }
  constexpr unsigned kBfloat16 = 1U << 5;
  const bool has_it = __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & kBfloat16) != 0;
  // Intel's vdpbf16ps is no quicker than its FMA, so there it is used only when named.
  const bool is_wanted = ceiling == "avx512bf16" || (ceiling == "amx" && __builtin_cpu_is("amd"));
  return has_it && is_wanted ? &kAvx512PairKernels : nullptr;
}

std::string request_amx() {
  // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which headers before Linux 5.16 lack. The
  // permission covers every thread, and survives a fork.
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  if (syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0) return "";
  return "Linux refuses this process AMX's registers: " + std::generic_category().message(errno);
}

}  // namespace tindra::cpu
#else
namespace tindra::cpu {

const PairKernels* pair_kernels(PairInstructions /*instructions*/) { return nullptr; }
std::string request_amx() { return "the processor has no AMX"; }

}  // namespace tindra::cpu
#endif
