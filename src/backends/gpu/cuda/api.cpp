#include "backends/gpu/cuda/api.h"

#include <bit>
#include <cstdlib>

#include "backends/gpu/process_guard.h"
#include "core/format.h"
#include "core/system.h"
#include "core/text.h"
#include "core/vectors.h"

namespace tindra::gpu::cuda {
namespace {

std::string describe(const Api& cu, int status) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  cu.cuGetErrorName(status, &name);
  cu.cuGetErrorString(status, &meaning);
  return name && meaning ? cat(meaning, " (", name, ")") : cat("error ", status);
}

Api start() {
  const SharedLibrary library(
      {"libcuda.so.1"}, "NVIDIA's driver is not installed; a card needs release 525 or later ({})");
  require_usable_drivers();
  int version = 0;
  if (library.call("cuDriverGetVersion", &version) == CUDA_SUCCESS && version < 12000) {
    fail<DeviceError>("NVIDIA's driver runs CUDA ", version / 1000, '.', version % 1000 / 10,
                      ", and Tindra needs 12 or later; install driver 525 or later");
  }
  Api cu{library, version};
  const int status = cu.cuInit(0);
  if (status == CUDA_ERROR_NO_DEVICE) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    fail<DeviceError>("NVIDIA's driver finds no GPU",
                      visible ? cat(" with CUDA_VISIBLE_DEVICES='", visible, "'") : "");
  }
  if (status != CUDA_SUCCESS) {
    fail<DeviceError>("NVIDIA's driver did not start: ", describe(cu, status));
  }
  note_driver_started();
  return cu;
}

int launch(Handle function, const Grid& grid, Handle stream, streams::Arguments arguments) {
  LaunchAttribute attribute{grid.together ? CU_LAUNCH_ATTRIBUTE_COOPERATIVE
                                          : CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                            {1}};
  const LaunchConfig config{{static_cast<unsigned>(grid.blocks), 1, 1},
                            {static_cast<unsigned>(grid.threads), 1, 1},
                            static_cast<unsigned>(grid.asked_shared_bytes),
                            stream,
                            &attribute,
                            grid.together || grid.starts_early};
  return api().cuLaunchKernelEx(&config, function, arguments.each, nullptr);
}

int begin_loop(Handle context, Handle stream, Handle* graph, std::uint64_t* condition) {
  const Api& cu = api();
  int status = cu.cuGraphCreate(graph, 0);
  if (status != CUDA_SUCCESS) return status;
  status = cu.cuGraphConditionalHandleCreate(condition, *graph, context, 1,
                                             CU_GRAPH_COND_ASSIGN_DEFAULT);
  ConditionalNode loop{.kind = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                       .condition = *condition,
                       .type = CU_GRAPH_COND_TYPE_WHILE,
                       .body_count = 1,
                       .context = context};
  Handle node = nullptr;
  if (status == CUDA_SUCCESS) status = cu.cuGraphAddNode(&node, *graph, nullptr, nullptr, 0, &loop);
  if (status == CUDA_SUCCESS) {
    status = cu.cuStreamBeginCaptureToGraph(stream, loop.bodies[0], nullptr, nullptr, 0,
                                            CU_STREAM_CAPTURE_MODE_RELAXED);
  }
  if (status != CUDA_SUCCESS) cu.cuGraphDestroy(*graph);
  return status;
}

int encode_map(streams::TensorMap* to, Pointer buffer, const MatrixMap& map) {
  const std::size_t size = itemsize(map.dtype);
  const auto of = [](const Shape& numbers, int axis) {
    return static_cast<std::uint64_t>(numbers[axis]);
  };
  const std::array extents{of(map.shape, 2), of(map.shape, 1), of(map.shape, 0)};
  const std::array strides{size * of(map.strides, 1), size * of(map.strides, 0)};
  const std::array<unsigned, 3> box{static_cast<unsigned>(128 / size), 64, 1}, steps{1, 1, 1};
  return api().cuTensorMapEncodeTiled(
      to, size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 3,
      std::bit_cast<void*>(buffer + size * map.offset), extents.data(), strides.data(), box.data(),
      steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static_assert(CUDA_SUCCESS == streams::kSuccess &&
              CUDA_ERROR_OUT_OF_MEMORY == streams::kOutOfMemory &&
              CUDA_ERROR_NOT_READY == streams::kNotReady &&
              CU_STREAM_NON_BLOCKING == streams::kNonBlockingStream &&
              CU_STREAM_CAPTURE_MODE_RELAXED == streams::kRelaxedCapture &&
              CU_EVENT_DEFAULT == streams::kTimedEvent &&
              CU_EVENT_DISABLE_TIMING == streams::kUntimedEvent);

}  // namespace

const Api& api() {
  static const Api started = start();
  return started;
}

void check(int status, std::string_view action) {
  if (status == CUDA_SUCCESS) return;
  const std::string message = cat("CUDA failed to ", action, ": ", describe(api(), status));
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw MemoryError(message);
  throw DeviceError(message);
}

const streams::Calls& calls() {
  const Api& cu = api();
  static const streams::Calls table{
      .check = check,
      .open_device = cu.cuDevicePrimaryCtxRetain,
      .close_device = cu.cuDevicePrimaryCtxRelease,
      .select_device = cu.cuCtxSetCurrent,
      .allocate = cu.cuMemAlloc,
      .release = cu.cuMemFree,
      .pin = cu.cuMemHostAlloc,
      .unpin = cu.cuMemFreeHost,
      .upload = cu.cuMemcpyHtoDAsync,
      .download = cu.cuMemcpyDtoHAsync,
      .copy = cu.cuMemcpyDtoDAsync,
      .create_stream = cu.cuStreamCreate,
      .destroy_stream = cu.cuStreamDestroy,
      .finish_stream = cu.cuStreamSynchronize,
      .query_stream = cu.cuStreamQuery,
      .follow_event = cu.cuStreamWaitEvent,
      .create_event = cu.cuEventCreate,
      .destroy_event = cu.cuEventDestroy,
      .record_event = cu.cuEventRecord,
      .record_event_in_graph =
          [](Handle event, Handle stream) {
            return api().cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_EXTERNAL);
          },
      .finish_event = cu.cuEventSynchronize,
      .query_event = cu.cuEventQuery,
      .milliseconds_between = cu.cuEventElapsedTime,
      .begin_capture = cu.cuStreamBeginCapture,
      .end_capture = cu.cuStreamEndCapture,
      .begin_loop = cu.version >= 12040 && cu.cuGraphAddNode ? begin_loop : nullptr,
      .destroy_graph = cu.cuGraphDestroy,
      .instantiate = [](Handle* executable,
                        Handle graph) { return api().cuGraphInstantiate(executable, graph, 0); },
      .launch_executable = cu.cuGraphLaunch,
      .destroy_executable = cu.cuGraphExecDestroy,
      .counts_references = true,
      .load_module = cu.cuModuleLoadData,
      .unload_module = cu.cuModuleUnload,
      .find_function = cu.cuModuleGetFunction,
      .most_threads =
          [](int* count, Handle function) {
            return api().cuFuncGetAttribute(count, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                            function);
          },
      .allow_shared_bytes =
          [](Handle function, int bytes) {
            return api().cuFuncSetAttribute(function,
                                            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
          },
      .encode_map = encode_map,
      .launch = launch,
      .most_grid_threads = INT64_MAX,
  };
  return table;
}

std::vector<int> toolkit_versions(Target target) {
  // CUDA 13 dropped everything before Turing, and its code does not load on an older driver.
  if (target.driver_major >= 13 && target.architecture >= 75) return {13, 12};
  return {12};
}

std::vector<std::string> toolkit_paths(const std::string& file_name) {
  std::vector<std::string> paths{file_name};
  if (const std::string home = environment_variable("CUDA_HOME"); !home.empty())
    paths.push_back(cat(home, "/lib64/", file_name));
  paths.push_back("/usr/local/cuda/lib64/" + file_name);
  return paths;
}

SharedLibrary load_toolkit_library(std::string_view stem, Target target, int offset) {
  std::vector<std::string> names, paths;
  for (const int major : toolkit_versions(target))
    extend(paths, toolkit_paths(names.emplace_back(cat(stem, major + offset))));
  return SharedLibrary(
      paths,
      join(names, " or ") + " cannot be loaded; install it with `pip install 'tindra[cuda]'`");
}

}  // namespace tindra::gpu::cuda
