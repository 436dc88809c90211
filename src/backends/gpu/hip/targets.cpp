#include "backends/gpu/hip/targets.h"

#include <utility>

namespace tindra::gpu::hip {
namespace {

// As HIP counts them, which for RDNA is in pairs of compute units.
int typical_multiprocessors(std::string_view target) {
  constexpr std::pair<std::string_view, int> kCards[] = {
      {"gfx803", 36},   // Radeon RX 580
      {"gfx900", 64},   // Radeon RX Vega 64
      {"gfx906", 60},   // Radeon VII
      {"gfx908", 120},  // Instinct MI100
      {"gfx90a", 104},  // Instinct MI210
      {"gfx942", 304},  // Instinct MI300X
      {"gfx1030", 40},  // Radeon RX 6900 XT
      {"gfx1100", 48},  // Radeon RX 7900 XTX
      {"gfx1201", 32},  // Radeon RX 9070 XT
  };
  for (const auto& [known, count] : kCards) {
    if (known == target) return count;
  }
  return 32;
}

backend::MatrixCores matrix_cores_of(std::string_view target) {
  using enum backend::MatrixCores;
  constexpr std::pair<std::string_view, backend::MatrixCores> kFamilies[] = {
      {"gfx908", Cdna1}, {"gfx90a", Cdna2}, {"gfx94", Cdna3},
      {"gfx110", Rdna3}, {"gfx115", Rdna3}, {"gfx120", Rdna4}};
  for (const auto& [prefix, cores] : kFamilies) {
    if (target.starts_with(prefix)) return cores;
  }
  return None;
}

}  // namespace

backend::DeviceProperties properties_of_target(std::string_view target) {
  const bool is_rdna = target.starts_with("gfx1");
  // CDNA 2 doubled the registers of a compute unit. On RDNA a block has those of two.
  const bool has_double =
      is_rdna || target == "gfx90a" || target.starts_with("gfx94") || target.starts_with("gfx95");
  return {.launch_cost = 1 << 20,
          .multiprocessors = typical_multiprocessors(target),
          .warp_width = is_rdna ? 32 : 64,
          .shuffle_lanes = is_rdna ? 32 : 64,
          .max_block_threads = 1024,
          .shared_bytes = target.starts_with("gfx6") ? 32 << 10 : 64 << 10,
          .registers_per_block = has_double ? 128 << 10 : 64 << 10,
          .registers_per_thread = 256,
          .has_device_fence = true,
          .matrix_cores = matrix_cores_of(target)};
}

}  // namespace tindra::gpu::hip
