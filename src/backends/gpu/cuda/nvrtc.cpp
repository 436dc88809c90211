#include "backends/gpu/cuda/nvrtc.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::gpu::cuda {
namespace {

// The options that decide the code, besides the architecture.
constexpr std::array kOptions{"--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true",
                              "--prec-sqrt=true"};

}  // namespace

Nvrtc::Nvrtc(Target target) {
  std::string reasons;
  for (const int major : toolkit_versions(target)) {
    try {
      load(major, target.architecture);
      return;
    } catch (const DeviceError& error) {
      reasons += cat(reasons.empty() ? "" : "; ", error.what());
    }
  }
  const bool needs_13 = target.architecture > 121 || target.architecture / 10 == 11;
  fail<DeviceError>(
      "CUDA needs NVRTC, NVIDIA's compiler, for sm_", target.architecture,
      "; install it with `pip install ",
      needs_13 ? "nvidia-cuda-nvrtc nvidia-cublas nvidia-cudnn-cu13" : "'tindra[cuda]'",
      "` or with the CUDA toolkit (", reasons, ")");
}

void Nvrtc::load(int major, int architecture) {
  const std::string name = cat("libnvrtc.so.", major);
  const SharedLibrary library = [&] {
    try {
      return SharedLibrary(toolkit_paths(name));
    } catch (const DeviceError&) {
      fail<DeviceError>(name, " cannot be loaded");
    }
  }();
#define TINDRA_BIND(function, ...) library.bind(function, #function);
  TINDRA_NVRTC_FUNCTIONS(TINDRA_BIND)
#undef TINDRA_BIND
  library.bind(nvrtcGetErrorString, "nvrtcGetErrorString");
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
  Dl_info found{};
  const bool is_found = dladdr(library.find("nvrtcVersion"), &found) != 0 && found.dli_fname;
  const std::string path = is_found ? found.dli_fname : library.path();
  const std::string builtins = cat("libnvrtc-builtins.so.", major, '.', minor);
  try {
    const SharedLibrary loaded({path.substr(0, path.rfind('/') + 1) + builtins, builtins});
  } catch (const DeviceError&) {
    architecture_ = 0;
    fail<DeviceError>(path, " lacks its ", builtins);
  }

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

  const std::string architecture = cat("--gpu-architecture=sm_", architecture_);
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
