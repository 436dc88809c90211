#include "array/device_choice.h"

#include <glob.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "array/device_policy.h"
#include "core/text.h"

namespace tindra {
namespace {

bool any_file_matches(const char* pattern) {
  glob_t matches{};
  const bool is_found = glob(pattern, GLOB_NOSORT, nullptr, &matches) == 0;
  globfree(&matches);
  return is_found;
}

class ThisMachine final : public Machine {
 public:
  [[nodiscard]] std::optional<std::string> variable(const char* name) const override {
    const char* value = std::getenv(name);
    return value ? std::optional<std::string>(value) : std::nullopt;
  }

  [[nodiscard]] bool has_gpu_node() const override {
    // Mesa and Intel, ROCm, NVIDIA, WSL, Arm and Qualcomm.
    constexpr std::array kNodes{"/dev/dri/renderD*", "/dev/kfd",   "/dev/nvidiactl",
                                "/dev/dxg",          "/dev/mali*", "/dev/kgsl-3d*"};
    return std::ranges::any_of(kNodes, any_file_matches);
  }

  [[nodiscard]] std::vector<gpu::Candidate> cuda_candidates() const override {
    try {
      return gpu::cuda_candidates();
    } catch (const DeviceError& error) {
      // A card that is there and was not hidden should not be passed over in silence.
      if (!variable("CUDA_VISIBLE_DEVICES") && any_file_matches("/dev/nvidia[0-9]*")) {
        notify(cat("not using CUDA: ", error.what()));
      }
      throw;
    }
  }
  [[nodiscard]] std::string cuda_refusal(int number) const override {
    return gpu::cuda_refusal(number);
  }
  [[nodiscard]] std::vector<gpu::Candidate> opencl_candidates() const override {
    return gpu::opencl_candidates();
  }
  void notify(const std::string& message) const override { notify_once(message); }
};

}  // namespace

std::string resolve_device_name(std::string_view name) {
  return resolve_device_name(ThisMachine(), name);
}

std::string default_device_name() { return default_device_name(ThisMachine()); }

std::vector<std::string> list_device_names() { return list_device_names(ThisMachine()); }

std::unique_ptr<gpu::Driver> open_driver(const std::string& name) {
  const int number = std::stoi(name.substr(name.find(':') + 1));
  return name.starts_with("cuda:") ? gpu::open_cuda(number) : gpu::open_opencl(number);
}

}  // namespace tindra
