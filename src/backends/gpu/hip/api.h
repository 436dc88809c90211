// The part of the HIP runtime that Tindra uses, declared here so that a build needs no ROCm. It is
// the same in ROCm 5, 6 and 7. The tests compare these lists with AMD's headers.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/streams/calls.h"
#include "core/shared_library.h"

namespace tindra::gpu::hip {

using streams::Handle;

#define TINDRA_HIP_CONSTANTS(X)                    \
  X(hipSuccess, 0)                                 \
  X(hipErrorOutOfMemory, 2)                        \
  X(hipErrorNotReady, 600)                         \
  X(hipErrorNoDevice, 100)                         \
  X(hipErrorInvalidDevice, 101)                    \
  X(hipDeviceAttributeClockRate, 5)                \
  X(hipDeviceAttributeMaxThreadsPerBlock, 56)      \
  X(hipDeviceAttributeMultiprocessorCount, 63)     \
  X(hipDeviceAttributeMaxSharedMemoryPerBlock, 74) \
  X(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)   \
  X(hipMemcpyHostToDevice, 1)                      \
  X(hipMemcpyDeviceToHost, 2)                      \
  X(hipMemcpyDeviceToDevice, 3)                    \
  X(hipStreamCaptureModeRelaxed, 2)

// Those that the headers define as macros, with our name for each.
#define TINDRA_HIP_MACROS(X)                            \
  X(kStreamNonBlocking, hipStreamNonBlocking, 1)        \
  X(kEventDefault, hipEventDefault, 0)                  \
  X(kEventDisableTiming, hipEventDisableTiming, 2)      \
  X(kBufferPointer, HIP_LAUNCH_PARAM_BUFFER_POINTER, 1) \
  X(kBufferSize, HIP_LAUNCH_PARAM_BUFFER_SIZE, 2)       \
  X(kLaunchEnd, HIP_LAUNCH_PARAM_END, 3)

// The name and the parameters. Each returns a status.
#define TINDRA_HIP_FUNCTIONS(X)                                                                \
  X(hipInit, unsigned)                                                                         \
  X(hipRuntimeGetVersion, int*)                                                                \
  X(hipGetDeviceCount, int*)                                                                   \
  X(hipDeviceGetName, char*, int, int)                                                         \
  X(hipDeviceGetAttribute, int*, int, int)                                                     \
  X(hipDeviceTotalMem, std::size_t*, int)                                                      \
  X(hipSetDevice, int)                                                                         \
  X(hipMalloc, void**, std::size_t)                                                            \
  X(hipFree, void*)                                                                            \
  X(hipHostMalloc, void**, std::size_t, unsigned)                                              \
  X(hipHostFree, void*)                                                                        \
  X(hipMemcpyAsync, void*, const void*, std::size_t, int, Handle)                              \
  X(hipStreamCreateWithFlags, Handle*, unsigned)                                               \
  X(hipStreamDestroy, Handle)                                                                  \
  X(hipStreamSynchronize, Handle)                                                              \
  X(hipStreamQuery, Handle)                                                                    \
  X(hipStreamWaitEvent, Handle, Handle, unsigned)                                              \
  X(hipStreamBeginCapture, Handle, int)                                                        \
  X(hipStreamEndCapture, Handle, Handle*)                                                      \
  X(hipEventCreateWithFlags, Handle*, unsigned)                                                \
  X(hipEventDestroy, Handle)                                                                   \
  X(hipEventRecord, Handle, Handle)                                                            \
  X(hipEventSynchronize, Handle)                                                               \
  X(hipEventQuery, Handle)                                                                     \
  X(hipEventElapsedTime, float*, Handle, Handle)                                               \
  X(hipGraphInstantiate, Handle*, Handle, Handle*, char*, std::size_t)                         \
  X(hipGraphLaunch, Handle, Handle)                                                            \
  X(hipGraphDestroy, Handle)                                                                   \
  X(hipGraphExecDestroy, Handle)                                                               \
  X(hipModuleLoadData, Handle*, const void*)                                                   \
  X(hipModuleUnload, Handle)                                                                   \
  X(hipModuleGetFunction, Handle*, Handle, const char*)                                        \
  X(hipFuncGetAttribute, int*, int, Handle)                                                    \
  X(hipModuleLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Handle, void**, void**)

TINDRA_HIP_CONSTANTS(TINDRA_CONSTANT)
TINDRA_HIP_MACROS(TINDRA_RENAMED_CONSTANT)

// Only hipDeviceProp_t has a card's target, and ROCm 6 changed its layout and its function's
// symbol.
struct PropertiesLayout {
  const char* symbol;
  std::size_t bytes, target_offset;
};
constexpr PropertiesLayout properties_layout(int major) {
  return major < 6 ? PropertiesLayout{"hipGetDeviceProperties", 792, 396}
                   : PropertiesLayout{"hipGetDevicePropertiesR0600", 1472, 1160};
}

struct Api {
  SharedLibrary library;
  TINDRA_HIP_FUNCTIONS(TINDRA_STATUS_FUNCTION)
  const char* (*hipGetErrorName)(int) = library["hipGetErrorName"];
  // Null before ROCm 5.2.
  int (*hipDeviceGetUuid)(void*, int) = SharedLibrary::Address{library.find("hipDeviceGetUuid")};
  int (*get_properties)(void*, int) = nullptr;
  int major = 0, minor = 0, patch = 0;
  std::string folder;  // The runtime's, with a slash at its end.
};

// Loads and starts the runtime at the first call. Throws DeviceError saying what is missing.
const Api& api();

// The same functions, as the code that CUDA shares calls them.
const streams::Calls& calls();

// Unless `status` is success, throws MemoryError or DeviceError naming `action`.
void check(int status, std::string_view action);

// Whether Tindra replays graphs on that release.
bool trusts_graphs(int major, int minor);

}  // namespace tindra::gpu::hip
