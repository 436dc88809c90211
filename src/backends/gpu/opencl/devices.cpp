#include "backends/gpu/opencl/devices.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "backends/gpu/llvm_clash.h"
#include "core/system.h"
#include "core/text.h"

namespace tindra::gpu::opencl {
namespace {

// PCI vendor numbers.
constexpr unsigned kNvidia = 0x10DE;
constexpr unsigned kAmd = 0x1002;

template <class T>
T property(Handle device, unsigned which) {
  return query<T>(api().clGetDeviceInfo, device, which);
}

std::string text_property(Handle device, unsigned which) {
  return query_text(api().clGetDeviceInfo, device, which);
}

constexpr std::string_view kMesa = "rusticl";
constexpr std::string_view kMesaAdvice =
    "Mesa needs release 23.1 or later for a Radeon, and RUSTICL_ENABLE=radeonsi";

// Why it cannot be used, or "".
std::string refusal(Handle device) {
  int major = 0;
  int minor = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): a malformed version stays zero.
  std::sscanf(text_property(device, kDeviceVersion).c_str(), "OpenCL %d.%d", &major, &minor);
  if (std::pair(major, minor) < std::pair(1, 2)) {
    return cat("its driver has OpenCL ", major, '.', minor, ", and Tindra needs 1.2",
               property<unsigned>(device, kDeviceVendorId) == kAmd ? cat(". ", kMesaAdvice) : "");
  }
  if (property<unsigned>(device, kDeviceAvailable) == 0) return "its driver says it is unavailable";
  return property<unsigned>(device, kDeviceHasCompiler) == 0 ? "its driver has no compiler" : "";
}

backend::DeviceProperties query_properties(Handle device, bool is_gpu,
                                           const std::string& platform_name) {
  const std::string extensions = cat(' ', text_property(device, kDeviceExtensions), ' ');
  const auto has = [&](const char* extension) {
    return extensions.find(cat(' ', extension, ' ')) != std::string::npos;
  };
  std::string name = text_property(device, kDeviceName);

  backend::DeviceProperties properties;
  properties.memory = property<std::int64_t>(device, kDeviceMemory);
  properties.has_float64 = has("cl_khr_fp64");
  if (!properties.has_float64 && platform_name == kMesa)
    properties.float64_advice = ". Mesa 23.2 and later offer it with RUSTICL_FEATURES=fp64";
  properties.has_fma = (property<Bits>(device, kDeviceSingleConfig) & kHasFma) != 0;
  properties.largest_buffer = property<std::int64_t>(device, kDeviceLargestBuffer);
  // Each is a pointer and an offset, and the other arguments are in one more.
  properties.most_kernel_buffers = static_cast<int>(std::min<size_t>(
      property<size_t>(device, kDeviceArgumentBytes) / 16 - 1, properties.most_kernel_buffers));
  properties.launch_cost = is_gpu ? 1 << 20 : 1 << 15;
  properties.multiprocessors = std::max(property<int>(device, kDeviceComputeUnits), 1);
  // llvmpipe ends a thread's loops after 65,535 iterations, so work is divided as for a GPU.
  if (platform_name == kMesa && !is_gpu)
    properties.multiprocessors = std::max(properties.multiprocessors, 32);
  // Capped at a GPU's limits, so that a CPU driver runs the kernels that a GPU would. Reductions
  // and tiles need a power of two.
  properties.max_block_threads = static_cast<int>(std::bit_floor(
      std::min({property<size_t>(device, kDeviceGroupSize),
                property<std::array<size_t, 16>>(device, kDeviceItemSizes)[0], size_t{1024}})));
  properties.shared_bytes =
      static_cast<int>(std::min<Bits>(property<Bits>(device, kDeviceLocalMemory), 64 << 10));
  // OpenCL 1.2 has no query for it, and kernels rely on it only for speed.
  properties.warp_width = property<unsigned>(device, kDeviceVendorId) == kAmd ? 64 : 32;

  // Mesa's and Intel's work goes through the kernel's graphics scheduler, which has a time limit.
  if (is_gpu) properties.watchdog = backend::kSafeSeconds;
  if (has("cl_nv_device_attribute_query")) {
    if (property<unsigned>(device, kNvidiaTimeout) == 0) properties.watchdog = 0;
    properties.has_device_fence = true;
    properties.warp_width = properties.shuffle_lanes = property<int>(device, kNvidiaWarpSize);
    properties.registers_per_block = property<int>(device, kNvidiaRegisters);
    properties.registers_per_thread = 255;
    properties.totals_per_thread = 128;
    // NVIDIA's compiler takes a few bytes of local memory for itself.
    properties.shared_bytes -= 128;
  } else if (has("cl_amd_device_attribute_query") && is_gpu) {
    properties.warp_width = property<int>(device, kAmdWavefrontWidth);
    // Every AMD GPU since GCN has at least 256 KiB of vector registers for a work-group.
    properties.registers_per_block = 64 << 10;
    properties.registers_per_thread = 256;
    const std::string board = text_property(device, kAmdBoardName);
    if (!board.empty()) name = cat(board, " (", name, ")");
  } else if (has("cl_intel_subgroups") && has("cl_intel_required_subgroup_size")) {
    properties.shuffle_lanes = 16;  // The size that Intel's CPUs and its GPUs have in common.
  }
  properties.warp_width =
      std::max(std::min(properties.warp_width, properties.max_block_threads), 1);
  properties.description = cat(name, ", ", format_bytes(static_cast<double>(properties.memory)),
                               ", through ", platform_name);
  return properties;
}

DeviceInfo query_device(Handle platform, Handle device) {
  const std::string platform_name = query_text(api().clGetPlatformInfo, platform, kPlatformName);
  // Simulators claim every type at once.
  const bool is_gpu = (property<Bits>(device, kDeviceType) & (kTypeGpu | kTypeCpu)) == kTypeGpu;
  const auto vendor = property<unsigned>(device, kDeviceVendorId);

  DeviceInfo info;
  info.platform = platform;
  info.device = device;
  info.properties = query_properties(device, is_gpu, platform_name);
  // What a compute unit is differs between vendors: these are its usual float32 lanes.
  const double lanes = vendor == kNvidia ? 128 : vendor == kAmd ? 64 : 8;
  const double megahertz = std::max(property<unsigned>(device, kDeviceClock), 1U);
  info.candidate = {info.properties.description, is_gpu,
                    lanes * info.properties.multiprocessors * megahertz,
                    vendor == kNvidia ? Vendor::Nvidia
                    : vendor == kAmd  ? Vendor::Amd
                                      : Vendor::Other};
  info.understates_blocks = vendor == kNvidia || platform_name == kMesa;
  info.build_options = "-cl-std=CL1.2 -w";
  if (info.properties.has_device_fence)
    info.build_options += cat(" -DHAS_PTX=", property<int>(device, kNvidiaMajor));
  info.is_pocl = is_pocl(platform);
  info.compiles_at_launch = info.is_pocl || platform_name == kMesa;
  info.properties.threads_are_a_loop = info.is_pocl && !is_gpu;
  if (info.is_pocl && !is_gpu) info.build_options += pocl_cpu_options(platform);
  // Optimised by Intel's runtime for the CPU, a grid sweep crashes and the sampler goes wrong.
  if (platform_name.starts_with("Intel") && !is_gpu) info.build_options += " -cl-opt-disable";
  if (platform_name == kMesa) info.build_options += " -DON_MESA";
  info.is_llvmpipe = platform_name == kMesa && !is_gpu;
  if (info.is_llvmpipe) info.build_options += " -DON_LLVMPIPE";
  if ((property<Bits>(device, kDeviceSingleConfig) & kRoundsDivideSqrt) != 0) {
    info.build_options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  info.versions =
      cat(platform_name, '\n', query_text(api().clGetPlatformInfo, platform, kPlatformVersion),
          '\n', text_property(device, kDeviceName), '\n', text_property(device, kDeviceVersion),
          '\n', text_property(device, kDriverVersion));
  return info;
}

// Calls one of the clGet*IDs functions. One broken platform must not hide the others.
template <class Get, class... Arguments>
std::vector<Handle> list(Get function, Arguments... arguments) {
  unsigned count = 0;
  if (function(arguments..., 0, nullptr, &count) != kSuccess || count == 0) return {};
  std::vector<Handle> handles(count);
  if (function(arguments..., count, handles.data(), nullptr) != kSuccess) return {};
  return handles;
}

// Khronos's loader cuts this variable at its first colon, and a child would see only one driver.
std::vector<Handle> list_platforms() {
  constexpr const char* kDrivers = "OCL_ICD_FILENAMES";
  const std::string whole = environment_variable(kDrivers);
  std::vector<Handle> platforms = list(api().clGetPlatformIDs);
  if (!whole.empty()) setenv(kDrivers, whole.c_str(), 1);
  return platforms;
}

std::vector<DeviceInfo> find_devices() {
  const Api& cl = api();
  require_usable_drivers();
  if (is_loaded("libamd_comgr") && aborts_in_llvm([&] { list(cl.clGetPlatformIDs); })) {
    fail<DeviceError>("an OpenCL driver would abort a process that has loaded this build of ROCm; ",
                      "to use OpenCL, choose it from the start, as with TINDRA_DEVICE=opencl");
  }
  std::vector<DeviceInfo> found;
  std::string passed_over;
  bool has_mesa = false, has_idle_mesa = false;
  for (Handle platform : list_platforms()) {
    prepare_pocl(platform);
    const std::vector<Handle> own = list(cl.clGetDeviceIDs, platform, kTypeAll);
    if (query_text(cl.clGetPlatformInfo, platform, kPlatformName) == kMesa)
      (own.empty() ? has_idle_mesa : has_mesa) = true;
    for (Handle device : own) {
      if (const std::string why = refusal(device); !why.empty()) {
        passed_over += cat(". ", text_property(device, kDeviceName), " is passed over, as ", why);
      } else {
        found.push_back(query_device(platform, device));
      }
    }
  }
  if (found.empty()) {
    fail<DeviceError>(
        "no OpenCL 1.2 device was found; install the OpenCL driver of the GPU's vendor, or PoCL "
        "(pocl-opencl-icd on Debian) to run OpenCL on the CPU",
        passed_over.empty() && has_idle_mesa ? cat(". ", kMesaAdvice) : passed_over);
  }
  if (!passed_over.empty() &&
      std::ranges::none_of(found, [](const DeviceInfo& x) { return x.candidate.is_gpu; }))
    notify_once("OpenCL has no GPU to use" + passed_over);
  note_driver_started();
  if (has_mesa) skip_driver_exit_in_children();
  std::stable_partition(found.begin(), found.end(),
                        [](const DeviceInfo& info) { return info.candidate.is_gpu; });
  for (std::size_t i = 0; i < found.size(); ++i) found[i].properties.name = cat("opencl:", i);
  return found;
}

}  // namespace

const std::vector<DeviceInfo>& devices() {
  static const std::vector<DeviceInfo> found = find_devices();
  return found;
}

About about(int number) {
  const DeviceInfo& info = devices().at(number);
  const auto text = [&](unsigned which) { return text_property(info.device, which); };
  // AMD and PoCL name a device after its architecture.
  std::string architecture = text(kDeviceName);
  if (text(kDeviceExtensions).find("cl_nv_device_attribute_query") != std::string::npos) {
    architecture = cat("sm_", property<int>(info.device, kNvidiaMajor),
                       property<int>(info.device, kNvidiaMinor));
  }
  return {architecture, cat(text(kDriverVersion), " (", text(kDeviceVersion), ")")};
}

}  // namespace tindra::gpu::opencl
