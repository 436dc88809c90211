#include "backends/gpu/hip/hiprtc.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "backends/gpu/hip/rocm.h"
#include "core/format.h"

namespace tindra::gpu::hip {
namespace {

// The options that decide the code, besides the target. For gfx803 Clang would flush denormals.
constexpr std::array kOptions{"-O3", "-std=c++17", "-ffp-contract=off",
                              "-fno-gpu-flush-denormals-to-zero"};

SharedLibrary load_hiprtc(int major, const std::string& folder) {
  std::vector<std::string> names;
  for (const int known : {7, 6, 5}) {
    if (major == 0 || major == known) names.push_back(cat("libhiprtc.so.", known));
  }
  // Before ROCm 6 it may be a part of the runtime.
  if (major < 6) names.emplace_back("libamdhip64.so.5");
  try {
    return find_rocm_library(names, folder);
  } catch (const DeviceError& error) {
    fail<DeviceError>(
        "HIP needs hiprtc, AMD's compiler; install ROCm's hip-runtime-amd, or Debian's ",
        "libamdhip64-dev, and name its folder in ROCM_PATH if need be (", error.what(), ")");
  }
}

void check_hiprtc(int status) {
  if (status != 0) fail<DeviceError>("hiprtc failed with status ", status);
}

std::string read_output(Handle program, int (*get_size)(Handle, std::size_t*),
                        int (*get)(Handle, char*)) {
  std::size_t size = 0;
  check_hiprtc(get_size(program, &size));
  std::string bytes(size, '\0');
  check_hiprtc(get(program, bytes.data()));
  return bytes;
}

}  // namespace

Hiprtc::Hiprtc(const std::string& target, int major, const std::string& folder)
    : library(load_hiprtc(major, folder)),
      comgr_(folder_of(library.find("hiprtcCompileProgram"))),
      target_option_("--offload-arch=" + target) {
  const std::vector<std::string> known = comgr_.targets();
  if (std::ranges::count(known, target) == 0) {
    fail<UnsupportedError>("this release of ROCm does not know the target ", json_string(target),
                           "; it knows ", join(known));
  }
  identity_ = cat(file_identity(library.find("hiprtcCompileProgram")), ' ', comgr_.identity(), ' ',
                  target_option_);
  for (const char* option : kOptions) identity_ += cat(' ', option);
}

std::string Hiprtc::compile(const std::string& source) const {
  Handle program = nullptr;
  check_hiprtc(hiprtcCreateProgram(&program, source.c_str(), "prelude", 0, nullptr, nullptr));
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, hiprtcDestroyProgram);
  std::vector<const char*> options(kOptions.begin(), kOptions.end());
  options.push_back(target_option_.c_str());
  if (hiprtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != 0) {
    fail<DeviceError>(
        "hiprtc could not compile a kernel; TINDRA_DUMP_KERNELS=DIR saves its source\n",
        read_output(program, hiprtcGetProgramLogSize, hiprtcGetProgramLog));
  }
  return read_output(program, hiprtcGetCodeSize, hiprtcGetCode);
}

}  // namespace tindra::gpu::hip
