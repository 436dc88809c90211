#include "array/device_choice.h"

#include <glob.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <map>

#include "array/contexts.h"
#include "array/device_policy.h"
#include "core/text.h"
#include "distributed/world.h"

namespace tindra {
namespace {

std::vector<std::string> matching_files(const char* pattern) {
  glob_t matches{};
  std::vector<std::string> paths;
  if (glob(pattern, GLOB_NOSORT, nullptr, &matches) == 0)
    paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  return paths;
}

// By full name. The engine's lock guards it.
std::map<std::string, std::string>& refused_devices() {
  static auto* reasons = new std::map<std::string, std::string>;
  return *reasons;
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
    return std::ranges::any_of(kNodes,
                               [](const char* node) { return !matching_files(node).empty(); });
  }

  [[nodiscard]] int count_cards(gpu::Vendor vendor) const override {
    if (vendor == gpu::Vendor::Nvidia)
      return static_cast<int>(matching_files("/dev/nvidia[0-9]*").size());
    return static_cast<int>(
        std::ranges::count_if(matching_files("/dev/dri/renderD*"), [](const std::string& node) {
          std::string id;
          std::ifstream(cat("/sys/class/drm", node.substr(node.rfind('/')), "/device/vendor")) >>
              id;
          return id == "0x1002";
        }));
  }

  [[nodiscard]] std::vector<gpu::Candidate> candidates(std::string_view kind) const override {
    return gpu::kind_of(kind).candidates();
  }
  [[nodiscard]] std::string refusal(std::string_view kind, int number) const override {
    const auto lock = lock_engine();
    const auto refused = refused_devices().find(cat(kind, ':', number));
    return refused != refused_devices().end() ? refused->second
                                              : gpu::kind_of(kind).refusal(number);
  }
  void notify(const std::string& message) const override { notify_of_this_rank(message); }
  [[nodiscard]] int local_rank() const override {
    const distributed::World* world = distributed::process_world();
    return world ? world->local_rank() : 0;
  }
};

}  // namespace

std::string resolve_device_name(std::string_view name) {
  return resolve_device_name(ThisMachine(), name);
}

std::string default_device_name() { return default_device_name(ThisMachine()); }

std::vector<std::string> list_device_names() { return list_device_names(ThisMachine()); }

void refuse_device(const std::string& name, const std::string& reason) {
  const auto lock = lock_engine();
  refused_devices()[name] = reason;
}

std::unique_ptr<gpu::Driver> open_driver(const std::string& name) {
  return gpu::kind_of(name).open(gpu::number_of(name));
}

}  // namespace tindra
