// Steering PoCL round the faults of its compiler, each of which gives wrong results in silence.
#include "backends/gpu/opencl/devices.h"

#include <cstdio>
#include <cstdlib>

namespace tindra::gpu::opencl {
namespace {

// The first whose compiler has "continuation-based synchronization".
constexpr int kFirstWithCbs = 4;

// 0 if it cannot be told, as for the releases that spell their name "pocl".
int major_version(Handle platform) {
  int major = 0;
  const std::string version = query_text(api().clGetPlatformInfo, platform, kPlatformVersion);
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): a malformed version stays zero.
  std::sscanf(version.c_str(), "OpenCL %*s PoCL %d", &major);
  return major;
}

}  // namespace

bool is_pocl(Handle platform) {
  return query_text(api().clGetPlatformInfo, platform, kPlatformName) ==
         "Portable Computing Language";
}

// On a CPU, PoCL turns barriers into loops over threads. In 5.0 to 7.1 its default way gets that
// wrong, or crashes, where barriers lie in branches and loops. No build option chooses another.
void prepare_pocl(Handle platform) {
  if (major_version(platform) >= kFirstWithCbs) setenv("POCL_WORK_GROUP_METHOD", "cbs", 0);
}

// Without the optimiser builds are several times quicker, and 3.1 mishandles the branches that it
// has moved round barriers. But the CBS of 5.0 is right only with it.
std::string pocl_cpu_options(Handle platform) {
  const int major = major_version(platform);
  return major >= kFirstWithCbs && major <= 5 ? "" : " -cl-opt-disable";
}

}  // namespace tindra::gpu::opencl
