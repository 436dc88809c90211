// The part of the CUDA driver API that Tindra uses, declared here so that a build needs no toolkit.
// The tests compare these lists with NVIDIA's headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/streams/calls.h"
#include "core/shared_library.h"

namespace tindra::gpu::cuda {

using streams::Handle, streams::Pointer;

#define TINDRA_CUDA_CONSTANTS(X)                               \
  X(CUDA_SUCCESS, 0)                                           \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                               \
  X(CUDA_ERROR_NO_DEVICE, 100)                                 \
  X(CUDA_ERROR_NOT_READY, 600)                                 \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)              \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)        \
  X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 12)           \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)          \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)          \
  X(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, 17)               \
  X(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 95)                \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)        \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                \
  X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                        \
  X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)  \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                         \
  X(CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 11)                      \
  X(CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                          \
  X(CU_TENSOR_MAP_SWIZZLE_128B, 3)                             \
  X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                     \
  X(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)                      \
  X(CU_GRAPH_NODE_TYPE_CONDITIONAL, 13)                        \
  X(CU_GRAPH_COND_TYPE_WHILE, 1)                               \
  X(CU_GRAPH_COND_ASSIGN_DEFAULT, 1)                           \
  X(CU_STREAM_NON_BLOCKING, 1)                                 \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                         \
  X(CU_EVENT_DEFAULT, 0)                                       \
  X(CU_EVENT_RECORD_EXTERNAL, 1)                               \
  X(CU_EVENT_DISABLE_TIMING, 2)

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> blocks, threads;
  unsigned shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// CUgraphNodeParams, with the conditional node's member of its union.
struct ConditionalNode {
  int kind;
  std::array<int, 3> reserved;
  std::uint64_t condition;
  int type;
  unsigned body_count;
  Handle* bodies;
  Handle context;
  std::array<std::int64_t, 26> rest;
};

// The name, the suffix of its exported symbol, and the parameters. Each returns a status.
#define TINDRA_CUDA_FUNCTIONS(X)                                                                 \
  X(cuInit, "", unsigned)                                                                        \
  X(cuDriverGetVersion, "", int*)                                                                \
  X(cuGetErrorName, "", int, const char**)                                                       \
  X(cuGetErrorString, "", int, const char**)                                                     \
  X(cuDeviceGetCount, "", int*)                                                                  \
  X(cuDeviceGet, "", int*, int)                                                                  \
  X(cuDeviceGetName, "", char*, int, int)                                                        \
  X(cuDeviceGetAttribute, "", int*, int, int)                                                    \
  X(cuDeviceTotalMem, "_v2", std::size_t*, int)                                                  \
  X(cuDevicePrimaryCtxRetain, "", Handle*, int)                                                  \
  X(cuDevicePrimaryCtxRelease, "_v2", int)                                                       \
  X(cuCtxSetCurrent, "", Handle)                                                                 \
  X(cuCtxSynchronize, "", void)                                                                  \
  X(cuMemAlloc, "_v2", Pointer*, std::size_t)                                                    \
  X(cuMemFree, "_v2", Pointer)                                                                   \
  X(cuMemHostAlloc, "", void**, std::size_t, unsigned)                                           \
  X(cuMemFreeHost, "", void*)                                                                    \
  X(cuMemcpyHtoDAsync, "_v2", Pointer, const void*, std::size_t, Handle)                         \
  X(cuMemcpyDtoHAsync, "_v2", void*, Pointer, std::size_t, Handle)                               \
  X(cuMemcpyDtoDAsync, "_v2", Pointer, Pointer, std::size_t, Handle)                             \
  X(cuStreamCreate, "", Handle*, unsigned)                                                       \
  X(cuStreamDestroy, "_v2", Handle)                                                              \
  X(cuStreamWaitEvent, "", Handle, Handle, unsigned)                                             \
  X(cuStreamSynchronize, "", Handle)                                                             \
  X(cuStreamQuery, "", Handle)                                                                   \
  X(cuStreamBeginCapture, "_v2", Handle, int)                                                    \
  X(cuStreamEndCapture, "", Handle, Handle*)                                                     \
  X(cuEventCreate, "", Handle*, unsigned)                                                        \
  X(cuEventDestroy, "_v2", Handle)                                                               \
  X(cuEventRecord, "", Handle, Handle)                                                           \
  X(cuEventRecordWithFlags, "", Handle, Handle, unsigned)                                        \
  X(cuEventSynchronize, "", Handle)                                                              \
  X(cuEventQuery, "", Handle)                                                                    \
  X(cuGraphInstantiate, "WithFlags", Handle*, Handle, unsigned long long)                        \
  X(cuGraphLaunch, "", Handle, Handle)                                                           \
  X(cuGraphDestroy, "", Handle)                                                                  \
  X(cuGraphExecDestroy, "", Handle)                                                              \
  X(cuModuleLoadData, "", Handle*, const void*)                                                  \
  X(cuModuleUnload, "", Handle)                                                                  \
  X(cuModuleGetFunction, "", Handle*, Handle, const char*)                                       \
  X(cuFuncGetAttribute, "", int*, int, Handle)                                                   \
  X(cuFuncSetAttribute, "", Handle, int, int)                                                    \
  X(cuLaunchKernelEx, "", const LaunchConfig*, Handle, void**, void**)                           \
  X(cuTensorMapEncodeTiled, "", streams::TensorMap*, int, unsigned, void*, const std::uint64_t*, \
    const std::uint64_t*, const unsigned*, const unsigned*, int, int, int, int)

// The same for loops in graphs, which came with CUDA 12.4.
#define TINDRA_CUDA_LOOP_FUNCTIONS(X)                                                       \
  X(cuGraphCreate, "", Handle*, unsigned)                                                   \
  X(cuGraphConditionalHandleCreate, "", std::uint64_t*, Handle, Handle, unsigned, unsigned) \
  X(cuGraphAddNode, "_v2", Handle*, Handle, const Handle*, const void*, std::size_t,        \
    ConditionalNode*)                                                                       \
  X(cuStreamBeginCaptureToGraph, "", Handle, Handle, const Handle*, const void*, std::size_t, int)

TINDRA_CUDA_CONSTANTS(TINDRA_CONSTANT)

struct Api {
  SharedLibrary library;
  int version = 0;  // Such as 12040 for CUDA 12.4.
#define TINDRA_DECLARE(name, suffix, ...) int (*name)(__VA_ARGS__) = library[#name suffix];
  TINDRA_CUDA_FUNCTIONS(TINDRA_DECLARE)
#undef TINDRA_DECLARE
#define TINDRA_DECLARE(name, suffix, ...) \
  int (*name)(__VA_ARGS__) = SharedLibrary::Address{library.find(#name suffix)};
  TINDRA_CUDA_LOOP_FUNCTIONS(TINDRA_DECLARE)
#undef TINDRA_DECLARE
  // Not the headers' cuEventElapsedTime_v2, which older drivers lack.
  int (*cuEventElapsedTime)(float*, Handle, Handle) = library["cuEventElapsedTime"];
  // Writes 16 bytes. CUDA 12's headers name an older symbol, which does not tell MIG instances
  // apart.
  int (*cuDeviceGetUuid_v2)(void*, int) = library["cuDeviceGetUuid_v2"];
};

// Loads and starts the driver at the first call. Throws DeviceError saying what is missing.
const Api& api();

// Unless `status` is success, throws MemoryError or DeviceError naming `action`.
void check(int status, std::string_view action);

// The same functions, as the code that HIP shares calls them.
const streams::Calls& calls();

// What decides which of NVIDIA's libraries can serve a card.
struct Target {
  int architecture = 0;  // Such as 90 for sm_90.
  int driver_major = 0;  // The newest major version of CUDA that the driver runs.
};

// The major versions of the toolkit that may serve `target`, newest first.
std::vector<int> toolkit_versions(Target target);

// Where to look for a toolkit library: by name, and then in the toolkit's usual folders.
std::vector<std::string> toolkit_paths(const std::string& file_name);

// The library whose name ends in the toolkit's major version plus `offset`. Throws DeviceError
// saying what to install.
SharedLibrary load_toolkit_library(std::string_view stem, Target target, int offset = 0);

}  // namespace tindra::gpu::cuda
