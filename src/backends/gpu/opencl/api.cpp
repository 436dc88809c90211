#include "backends/gpu/opencl/api.h"

#include <dlfcn.h>

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::gpu::opencl {
namespace {

// Tools such as oclgrind preload their own OpenCL, which must not be mixed with the loader's.
std::string library_name() {
  Dl_info found{};
  const void* symbol = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
  return symbol && dladdr(symbol, &found) != 0 ? found.dli_fname : "libOpenCL.so.1";
}

Api load() {
  try {
    const SharedLibrary library({library_name()});
    Api cl;
#define TINDRA_BIND(Result, name, ...) library.bind(cl.name, #name);
    TINDRA_OPENCL_FUNCTIONS(TINDRA_BIND)
#undef TINDRA_BIND
    return cl;
  } catch (const DeviceError& error) {
    fail<DeviceError>("OpenCL's loader, ocl-icd-libopencl1 on Debian, is not installed (",
                      error.what(), ")");
  }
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
  static const Api loaded = load();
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
