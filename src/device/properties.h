// What the compiler and the kernel templates may know of a device.
#pragma once

#include <cstdint>
#include <string>

namespace tindra::backend {

// The generations of AMD's matrix instructions.
enum class MatrixCores : std::uint8_t { None, Cdna1, Cdna2, Cdna3, Rdna3, Rdna4 };
// NVIDIA's matrix instructions: `mma.sync` for one warp, or Hopper's `wgmma` for four.
enum class TensorCores : std::uint8_t { None, Warp, WarpGroup };

// Windows allows a launch two seconds, and Linux's drivers from two to ten.
constexpr double kSafeSeconds = 1;

struct DeviceProperties {
  std::string name;         // Such as "cuda:0".
  std::string description;  // Such as "NVIDIA H100, 79.2 GiB".
  std::int64_t memory = 0;
  bool has_float64 = true;
  std::string float64_advice;  // How to get it, if the driver only hides it.
  std::int64_t largest_buffer = INT64_MAX;
  // A longer recording takes too much memory.
  std::int64_t most_recorded_launches = 100'000;
  int most_kernel_buffers = 250;
  // The element-wise additions that take as long as starting one more kernel.
  std::int64_t launch_cost = 0;

  // The rest describes a GPU.
  int multiprocessors = 1;
  int warp_width = 1;
  int shuffle_lanes = 1;  // The adjacent threads that can exchange registers.
  int max_block_threads = 1;
  int shared_bytes = 0;       // What a kernel may declare statically.
  int more_shared_bytes = 0;  // What it may have beyond that, by asking at its launch.
  // 32-bit registers. Zero where the driver does not say.
  int registers_per_block = 0;
  int registers_per_thread = 0;
  // The float32 totals that a thread of a product keeps at best. More leave too few warps to run.
  int totals_per_thread = 64;
  // Whether the driver can promise to run one block on each multiprocessor, all at the same time.
  bool runs_blocks_together = false;
  // Whether a running block can see what another has stored, by a fence for the whole device.
  bool has_device_fence = false;
  // If the system resets the card when a launch is long, as it does for a display, the seconds that
  // are safe. Otherwise zero.
  double watchdog = 0;
  // Whether a kernel can start while the one before it ends (programmatic dependent launch).
  bool starts_kernels_early = false;
  // Whether a few blocks can run together, and write to each other's shared memory.
  bool has_clusters = false;
  // Whether a block's threads are only the iterations of a loop, as PoCL makes them on a CPU.
  bool threads_are_a_loop = false;
  // Whether `fma` is an instruction. Otherwise it is a long routine.
  bool has_fma = true;
  // Whether it has tensor cores for TF32, and whether the user allows them for float32 too.
  bool has_tf32 = false;
  bool uses_tf32 = false;
  // The instructions by which six bfloat16 products are quicker than one of float32, if any are.
  TensorCores splits_float32 = TensorCores::None;
  MatrixCores matrix_cores = MatrixCores::None;

  [[nodiscard]] bool is_cpu() const { return name == "cpu"; }
  [[nodiscard]] bool has_warp_groups() const { return splits_float32 == TensorCores::WarpGroup; }
};

// Whether TINDRA_MATMUL_PRECISION lets float32 products round their operands to TF32.
bool allows_tf32();

}  // namespace tindra::backend
