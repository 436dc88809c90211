#include "backends/gpu/cuda/nvrtc.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/format.h"

namespace tindra::gpu::cuda {
namespace {

// The options that decide the code, besides the architecture.
constexpr std::array kOptions{"--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true",
                              "--prec-sqrt=true"};

}  // namespace

Nvrtc Nvrtc::newest(Target target) {
  std::vector<std::string> reasons;
  for (const int major : toolkit_versions(target)) {
    try {
      return {target, major};
    } catch (const DeviceError& error) {
      reasons.emplace_back(error.what());
    }
  }
  const bool needs_13 = target.architecture > 121 || target.architecture / 10 == 11;
  fail<DeviceError>(
      "CUDA needs NVRTC, NVIDIA's compiler, for sm_", target.architecture,
      "; install it with `pip install ",
      needs_13 ? "nvidia-cuda-nvrtc nvidia-cublas nvidia-cudnn-cu13" : "'tindra[cuda]'",
      "` or with the CUDA toolkit (", join(reasons, "; "), ")");
}

Nvrtc::Nvrtc(Target target, int major)
    : library(toolkit_paths(cat("libnvrtc.so.", major)),
              cat("libnvrtc.so.", major, " cannot be loaded")) {
  const int architecture = target.architecture;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  has_cache_ = major >= 13;

  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  // A cubin also runs on later cards of the same major architecture.
  for (const int other : known) {
    if (other / 10 == architecture / 10 && other <= architecture) {
      architecture_ = std::max(architecture_, other);
    }
  }
  if (architecture_ == 0) {
    fail<DeviceError>("NVRTC ", major, '.', minor, " does not compile for sm_", architecture);
  }

  // NVRTC opens its builtins by name alone, which fails in a wheel's folder unless they are loaded.
  const std::string path = file_of(library["nvrtcVersion"]);
  const std::string builtins = cat("libnvrtc-builtins.so.", major, '.', minor);
  const SharedLibrary loaded({path.substr(0, path.rfind('/') + 1) + builtins, builtins},
                             cat(path, " lacks its ", builtins));

  // NVRTC does not tell its patch level, so the size of its file stands for that.
  struct stat file {};
  stat(path.c_str(), &file);
  identity_ = cat("NVRTC ", major, '.', minor, ' ', file.st_size);
  for (const char* option : kOptions) identity_ += cat(' ', option);
}

void Nvrtc::check(int status) const {
  if (status != 0) fail<DeviceError>("NVRTC failed: ", nvrtcGetErrorString(status));
}

std::string Nvrtc::compile(const std::string& source) const {
  Handle program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "prelude", 0, nullptr, nullptr));
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, nvrtcDestroyProgram);

  // Only the target that no later card runs has `wgmma`.
  const std::string architecture =
      cat("--gpu-architecture=sm_", architecture_, architecture_ == 90 ? "a" : "");
  std::vector<const char*> options(kOptions.begin(), kOptions.end());
  options.push_back(architecture.c_str());
  // It would only keep a second copy of what our cache holds.
  if (has_cache_) options.push_back("--no-cache");
  const int status = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  std::size_t size = 0;
  if (status != 0) {
    check(nvrtcGetProgramLogSize(program, &size));
    std::vector<char> log(size + 1);
    check(nvrtcGetProgramLog(program, log.data()));
    fail<DeviceError>("NVRTC could not compile a kernel (", nvrtcGetErrorString(status),
                      "); TINDRA_DUMP_KERNELS=DIR saves its source\n", log.data());
  }
  check(nvrtcGetCUBINSize(program, &size));
  std::string cubin(size, '\0');
  check(nvrtcGetCUBIN(program, cubin.data()));
  return cubin;
}

}  // namespace tindra::gpu::cuda
