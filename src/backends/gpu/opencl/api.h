// The part of OpenCL 1.2 that Tindra uses, declared here so that a build needs no SDK.
// The tests compare these lists with Khronos's headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "backends/gpu/process_guard.h"
#include "core/shared_library.h"

namespace tindra::gpu::opencl {

using Handle = void*;
using Bits = std::uint64_t;
using std::size_t;

// Our name, the standard's, and the value.
#define TINDRA_OPENCL_CONSTANTS(X)                                 \
  X(kSuccess, CL_SUCCESS, 0)                                       \
  X(kAllocationFailure, CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)      \
  X(kOutOfResources, CL_OUT_OF_RESOURCES, -5)                      \
  X(kOutOfHostMemory, CL_OUT_OF_HOST_MEMORY, -6)                   \
  X(kBuildFailure, CL_BUILD_PROGRAM_FAILURE, -11)                  \
  X(kInvalidValue, CL_INVALID_VALUE, -30)                          \
  X(kInvalidBinary, CL_INVALID_BINARY, -42)                        \
  X(kInvalidKernelName, CL_INVALID_KERNEL_NAME, -46)               \
  X(kInvalidArgIndex, CL_INVALID_ARG_INDEX, -49)                   \
  X(kInvalidArgSize, CL_INVALID_ARG_SIZE, -51)                     \
  X(kInvalidKernelArgs, CL_INVALID_KERNEL_ARGS, -52)               \
  X(kInvalidGroupSize, CL_INVALID_WORK_GROUP_SIZE, -54)            \
  X(kInvalidBufferSize, CL_INVALID_BUFFER_SIZE, -61)               \
  X(kComplete, CL_COMPLETE, 0)                                     \
  X(kPlatformVersion, CL_PLATFORM_VERSION, 0x0901)                 \
  X(kPlatformName, CL_PLATFORM_NAME, 0x0902)                       \
  X(kTypeCpu, CL_DEVICE_TYPE_CPU, 2)                               \
  X(kTypeGpu, CL_DEVICE_TYPE_GPU, 4)                               \
  X(kTypeAll, CL_DEVICE_TYPE_ALL, 0xFFFFFFFF)                      \
  X(kDeviceType, CL_DEVICE_TYPE, 0x1000)                           \
  X(kDeviceVendorId, CL_DEVICE_VENDOR_ID, 0x1001)                  \
  X(kDeviceComputeUnits, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)      \
  X(kDeviceGroupSize, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)       \
  X(kDeviceItemSizes, CL_DEVICE_MAX_WORK_ITEM_SIZES, 0x1005)       \
  X(kDeviceClock, CL_DEVICE_MAX_CLOCK_FREQUENCY, 0x100C)           \
  X(kDeviceArgumentBytes, CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017)    \
  X(kDeviceLargestBuffer, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)    \
  X(kDeviceSingleConfig, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)       \
  X(kDeviceMemory, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)              \
  X(kDeviceLocalMemory, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)          \
  X(kDeviceAvailable, CL_DEVICE_AVAILABLE, 0x1027)                 \
  X(kDeviceHasCompiler, CL_DEVICE_COMPILER_AVAILABLE, 0x1028)      \
  X(kDeviceName, CL_DEVICE_NAME, 0x102B)                           \
  X(kDriverVersion, CL_DRIVER_VERSION, 0x102D)                     \
  X(kDeviceVersion, CL_DEVICE_VERSION, 0x102F)                     \
  X(kDeviceExtensions, CL_DEVICE_EXTENSIONS, 0x1030)               \
  X(kNvidiaMajor, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000)   \
  X(kNvidiaMinor, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0x4001)   \
  X(kNvidiaTimeout, CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, 0x4005)      \
  X(kNvidiaRegisters, CL_DEVICE_REGISTERS_PER_BLOCK_NV, 0x4002)    \
  X(kNvidiaWarpSize, CL_DEVICE_WARP_SIZE_NV, 0x4003)               \
  X(kAmdBoardName, CL_DEVICE_BOARD_NAME_AMD, 0x4038)               \
  X(kAmdWavefrontWidth, CL_DEVICE_WAVEFRONT_WIDTH_AMD, 0x4043)     \
  X(kHasFma, CL_FP_FMA, 32)                                        \
  X(kRoundsDivideSqrt, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128)   \
  X(kContextPlatform, CL_CONTEXT_PLATFORM, 0x1084)                 \
  X(kMemReadWrite, CL_MEM_READ_WRITE, 1)                           \
  X(kMemReadOnly, CL_MEM_READ_ONLY, 4)                             \
  X(kMemCopyHost, CL_MEM_COPY_HOST_PTR, 32)                        \
  X(kMemSize, CL_MEM_SIZE, 0x1102)                                 \
  X(kMigrateUndefined, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 2) \
  X(kProgramBinarySizes, CL_PROGRAM_BINARY_SIZES, 0x1165)          \
  X(kProgramBinaries, CL_PROGRAM_BINARIES, 0x1166)                 \
  X(kProgramBuildLog, CL_PROGRAM_BUILD_LOG, 0x1183)                \
  X(kKernelGroupSize, CL_KERNEL_WORK_GROUP_SIZE, 0x11B0)           \
  X(kQueueProfiles, CL_QUEUE_PROFILING_ENABLE, 2)                  \
  X(kCommandQueued, CL_PROFILING_COMMAND_QUEUED, 0x1280)           \
  X(kCommandStart, CL_PROFILING_COMMAND_START, 0x1282)             \
  X(kCommandEnd, CL_PROFILING_COMMAND_END, 0x1283)                 \
  X(kEventStatus, CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)

// The result, the name and the parameters.
#define TINDRA_OPENCL_FUNCTIONS(X)                                                              \
  X(int, clGetPlatformIDs, unsigned, Handle*, unsigned*)                                        \
  X(int, clGetPlatformInfo, Handle, unsigned, size_t, void*, size_t*)                           \
  X(int, clGetDeviceIDs, Handle, Bits, unsigned, Handle*, unsigned*)                            \
  X(int, clGetDeviceInfo, Handle, unsigned, size_t, void*, size_t*)                             \
  X(Handle, clCreateContext, const std::intptr_t*, unsigned, const Handle*, void (*)(), void*,  \
    int*)                                                                                       \
  X(int, clReleaseContext, Handle)                                                              \
  X(Handle, clCreateCommandQueue, Handle, Handle, Bits, int*)                                   \
  X(int, clReleaseCommandQueue, Handle)                                                         \
  X(int, clFlush, Handle)                                                                       \
  X(int, clFinish, Handle)                                                                      \
  X(Handle, clCreateBuffer, Handle, Bits, size_t, void*, int*)                                  \
  X(int, clGetMemObjectInfo, Handle, unsigned, size_t, void*, size_t*)                          \
  X(int, clReleaseMemObject, Handle)                                                            \
  X(int, clEnqueueMigrateMemObjects, Handle, unsigned, const Handle*, Bits, unsigned,           \
    const Handle*, Handle*)                                                                     \
  X(int, clEnqueueWriteBuffer, Handle, Handle, unsigned, size_t, size_t, const void*, unsigned, \
    const Handle*, Handle*)                                                                     \
  X(int, clEnqueueReadBuffer, Handle, Handle, unsigned, size_t, size_t, void*, unsigned,        \
    const Handle*, Handle*)                                                                     \
  X(int, clEnqueueCopyBuffer, Handle, Handle, Handle, size_t, size_t, size_t, unsigned,         \
    const Handle*, Handle*)                                                                     \
  X(int, clEnqueueMarkerWithWaitList, Handle, unsigned, const Handle*, Handle*)                 \
  X(int, clEnqueueNDRangeKernel, Handle, Handle, unsigned, const size_t*, const size_t*,        \
    const size_t*, unsigned, const Handle*, Handle*)                                            \
  X(int, clWaitForEvents, unsigned, const Handle*)                                              \
  X(int, clGetEventInfo, Handle, unsigned, size_t, void*, size_t*)                              \
  X(int, clGetEventProfilingInfo, Handle, unsigned, size_t, void*, size_t*)                     \
  X(int, clReleaseEvent, Handle)                                                                \
  X(Handle, clCreateProgramWithSource, Handle, unsigned, const char**, const size_t*, int*)     \
  X(Handle, clCreateProgramWithBinary, Handle, unsigned, const Handle*, const size_t*,          \
    const unsigned char**, int*, int*)                                                          \
  X(int, clBuildProgram, Handle, unsigned, const Handle*, const char*, void (*)(), void*)       \
  X(int, clGetProgramInfo, Handle, unsigned, size_t, void*, size_t*)                            \
  X(int, clGetProgramBuildInfo, Handle, Handle, unsigned, size_t, void*, size_t*)               \
  X(int, clReleaseProgram, Handle)                                                              \
  X(Handle, clCreateKernel, Handle, const char*, int*)                                          \
  X(int, clGetKernelWorkGroupInfo, Handle, Handle, unsigned, size_t, void*, size_t*)            \
  X(int, clSetKernelArg, Handle, unsigned, size_t, const void*)                                 \
  X(int, clReleaseKernel, Handle)

TINDRA_OPENCL_CONSTANTS(TINDRA_RENAMED_CONSTANT)

struct Api {
  SharedLibrary library;
  TINDRA_OPENCL_FUNCTIONS(TINDRA_FUNCTION)
};

// Loads the ICD loader at the first call. Throws DeviceError saying what is missing.
const Api& api();

// Unless `status` is success, throws MemoryError or DeviceError naming `action`.
void check(int status, std::string_view action);

struct Release {
  int (*function)(Handle) = nullptr;
  void operator()(Handle handle) const {
    if (drivers_are_usable()) function(handle);
  }
};
// A reference to an OpenCL object.
using Owned = std::unique_ptr<void, Release>;

// Calls one of the clCreate functions, whose last parameter receives the status.
template <class Create, class... Arguments>
Owned create(std::string_view action, int (*release)(Handle), Create function,
             Arguments... arguments) {
  int status = kSuccess;
  Handle handle = function(arguments..., &status);
  check(status, action);
  return {handle, Release{release}};
}

// Calls one of the clGet*Info functions. A value that the driver does not give is zero, or "".
template <class T, class Get, class... Arguments>
T query(Get function, Arguments... arguments) {
  T value{};
  return function(arguments..., sizeof value, &value, nullptr) == kSuccess ? value : T{};
}
template <class Get, class... Arguments>
std::string query_text(Get function, Arguments... arguments) {
  size_t size = 0;
  if (function(arguments..., 0, nullptr, &size) != kSuccess) return "";
  std::string text(size, '\0');
  if (function(arguments..., size, text.data(), nullptr) != kSuccess) return "";
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

}  // namespace tindra::gpu::opencl
