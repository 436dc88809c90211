#include "backends/gpu/opencl/api.h"

#include <dlfcn.h>

#include "core/text.h"

namespace tindra::gpu::opencl {
namespace {

// Tools such as oclgrind preload their own OpenCL, which must not be mixed with the loader's.
SharedLibrary load() {
  const std::string preloaded = file_of(dlsym(RTLD_DEFAULT, "clGetPlatformIDs"));
  return SharedLibrary({preloaded.empty() ? "libOpenCL.so.1" : preloaded},
                       "OpenCL's loader, ocl-icd-libopencl1 on Debian, is not installed ({})");
}

std::string describe(int status) {
#define TINDRA_NAME(name, standard, value) std::pair<std::int64_t, const char*>{value, #standard},
  for (const auto& [value, name] : {TINDRA_OPENCL_CONSTANTS(TINDRA_NAME)}) {
    if (value == status) return name;
  }
#undef TINDRA_NAME
  return cat("error ", status);
}

}  // namespace

const Api& api() {
  static const Api loaded{load()};
  return loaded;
}

void check(int status, std::string_view action) {
  if (status == kSuccess) return;
  const std::string message = cat("OpenCL failed to ", action, ": ", describe(status));
  if (status == kAllocationFailure || status == kOutOfHostMemory) {
    throw MemoryError(message + "; the device has too little memory");
  }
  throw DeviceError(message);
}

}  // namespace tindra::gpu::opencl
