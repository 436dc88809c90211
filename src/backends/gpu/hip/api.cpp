#include "backends/gpu/hip/api.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "backends/gpu/hip/rocm.h"
#include "backends/gpu/process_guard.h"
#include "core/text.h"

namespace tindra::gpu::hip {
namespace {

using streams::Pointer;

constexpr const char* kKernelDevice = "/dev/kfd";

// The least value above 0 that the nodes of Linux's driver give for a property, or 0 for none.
std::uint64_t least_of_cards(std::string_view property) {
  std::uint64_t least = 0;
  std::error_code ignored;
  for (const auto& node :
       std::filesystem::directory_iterator("/sys/class/kfd/kfd/topology/nodes", ignored)) {
    std::ifstream properties(node.path() / "properties");
    std::string name;
    for (std::uint64_t value = 0; properties >> name >> value;) {
      if (name == property && value > 0 && (least == 0 || value < least)) least = value;
    }
  }
  return least;
}

// ROCm 7 lists no card before gfx908, and a process can load only one release.
std::vector<std::string> runtimes() {
  constexpr std::uint64_t kOldestOfRocm7 = 90008;
  const std::uint64_t oldest = least_of_cards("gfx_target_version");
  if (oldest > 0 && oldest < kOldestOfRocm7)
    return {"libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so.7"};
  return {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
}

SharedLibrary load_runtime() {
  try {
    return find_rocm_library(runtimes());
  } catch (const DeviceError& error) {
    fail<DeviceError>("AMD's HIP runtime is not installed; a card needs ROCm 5, 6 or 7, which ",
                      "ROCM_PATH may name (", error.what(), ")");
  }
}

std::string why_no_card() {
  if (access(kKernelDevice, F_OK) != 0) return cat("there is no ", kKernelDevice);
  if (access(kKernelDevice, R_OK | W_OK) != 0)
    return cat("this user may not open ", kKernelDevice, "; join the group render");
  for (const char* name : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (const char* value = std::getenv(name)) return cat(name, " is '", value, "'");
  }
  if (least_of_cards("simd_count") > 0)
    return "this release may have dropped the card; install an older one, or Mesa's OpenCL";
  return "Linux offers it no card. It skips a Polaris whose slot lacks PCIe atomics, which "
         "`dmesg | grep kfd` would say; Mesa's OpenCL does not need them";
}

Api start() {
  const SharedLibrary library = load_runtime();
  require_usable_drivers();
  Api hip{library};
  hip.folder = folder_of(library.find("hipInit"));
  // With a card, the runtime would load it with no regard for a clash.
  if (access(kKernelDevice, R_OK | W_OK) == 0) load_comgr(hip.folder);

  int status = hip.hipInit(0), count = 0;
  if (status == hipSuccess) status = hip.hipGetDeviceCount(&count);
  // ROCm 5 calls it an invalid device.
  if (status == hipErrorNoDevice || status == hipErrorInvalidDevice ||
      (status == hipSuccess && count == 0))
    fail<DeviceError>("ROCm finds no GPU: ", why_no_card());
  int version = 0;
  if (status == hipSuccess) status = hip.hipRuntimeGetVersion(&version);
  if (status != hipSuccess) fail<DeviceError>("ROCm did not start: ", hip.hipGetErrorName(status));
  note_driver_started();
  hip.major = version / 10'000'000;
  hip.minor = version / 100'000 % 100;
  hip.patch = version % 100'000;
  hip.get_properties = library[properties_layout(hip.major).symbol];
  return hip;
}

void* as_address(Pointer number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
}

int allocate(Pointer* pointer, std::size_t bytes) {
  void* base = nullptr;
  const int status = api().hipMalloc(&base, bytes);
  *pointer = streams::device_pointer({base});
  return status;
}

// ROCm 5's header says that only packed arguments are implemented.
int launch(Handle function, const Grid& grid, Handle stream, streams::Arguments arguments) {
  std::array<void*, 5> extra{as_address(kBufferPointer), arguments.packed, as_address(kBufferSize),
                             &arguments.bytes, as_address(kLaunchEnd)};
  return api().hipModuleLaunchKernel(function, grid.blocks, 1, 1, grid.threads, 1, 1, 0, stream,
                                     nullptr, extra.data());
}

static_assert(hipSuccess == streams::kSuccess && hipErrorOutOfMemory == streams::kOutOfMemory &&
              hipErrorNotReady == streams::kNotReady &&
              kStreamNonBlocking == streams::kNonBlockingStream &&
              hipStreamCaptureModeRelaxed == streams::kRelaxedCapture &&
              kEventDefault == streams::kTimedEvent &&
              kEventDisableTiming == streams::kUntimedEvent);

}  // namespace

const Api& api() {
  static const Api started = start();
  return started;
}

// ROCm 5 calls its graphs a beta. Those of 7.2 corrupt results in some processes (ROCm/clr#279).
bool trusts_graphs(int major, int minor) { return major >= 6 && !(major == 7 && minor == 2); }

const streams::Calls& calls() {
  const Api& hip = api();
  // HIP has no contexts, so a device's number stands for one.
  static const streams::Calls table{
      .check = check,
      .open_device = [](Handle* context,
                        int device) { return *context = as_address(device), hipSuccess; },
      .close_device = [](int) { return hipSuccess; },
      .select_device =
          [](Handle context) {
            return api().hipSetDevice(static_cast<int>(streams::device_pointer({context})));
          },
      .allocate = allocate,
      .release = [](Pointer base) { return api().hipFree(as_address(base)); },
      .pin = hip.hipHostMalloc,
      .unpin = hip.hipHostFree,
      .upload =
          [](Pointer to, const void* from, std::size_t bytes, Handle stream) {
            return api().hipMemcpyAsync(as_address(to), from, bytes, hipMemcpyHostToDevice, stream);
          },
      .download =
          [](void* to, Pointer from, std::size_t bytes, Handle stream) {
            return api().hipMemcpyAsync(to, as_address(from), bytes, hipMemcpyDeviceToHost, stream);
          },
      .copy =
          [](Pointer to, Pointer from, std::size_t bytes, Handle stream) {
            return api().hipMemcpyAsync(as_address(to), as_address(from), bytes,
                                        hipMemcpyDeviceToDevice, stream);
          },
      .create_stream = hip.hipStreamCreateWithFlags,
      .destroy_stream = hip.hipStreamDestroy,
      .finish_stream = hip.hipStreamSynchronize,
      .query_stream = hip.hipStreamQuery,
      .follow_event = hip.hipStreamWaitEvent,
      .create_event = hip.hipEventCreateWithFlags,
      .destroy_event = hip.hipEventDestroy,
      .record_event = hip.hipEventRecord,
      .record_event_in_graph = nullptr,
      .finish_event = hip.hipEventSynchronize,
      .query_event = hip.hipEventQuery,
      .milliseconds_between = hip.hipEventElapsedTime,
      .begin_capture = trusts_graphs(hip.major, hip.minor) ? hip.hipStreamBeginCapture : nullptr,
      .end_capture = hip.hipStreamEndCapture,
      .destroy_graph = hip.hipGraphDestroy,
      .instantiate =
          [](Handle* executable, Handle graph) {
            return api().hipGraphInstantiate(executable, graph, nullptr, nullptr, 0);
          },
      .launch_executable = hip.hipGraphLaunch,
      .destroy_executable = hip.hipGraphExecDestroy,
      .counts_references = false,
      .load_module = hip.hipModuleLoadData,
      .unload_module = hip.hipModuleUnload,
      .find_function = hip.hipModuleGetFunction,
      .most_threads =
          [](int* count, Handle function) {
            return api().hipFuncGetAttribute(count, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                             function);
          },
      .allow_shared_bytes = nullptr,
      .launch = launch,
      .most_grid_threads = UINT32_MAX,
  };
  return table;
}

void check(int status, std::string_view action) {
  if (status == hipSuccess) return;
  const std::string message = cat("HIP failed to ", action, ": ", api().hipGetErrorName(status));
  if (status == hipErrorOutOfMemory) throw MemoryError(message);
  throw DeviceError(message);
}

}  // namespace tindra::gpu::hip
