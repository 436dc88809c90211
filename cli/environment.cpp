#include "environment.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>

#include "backends/cpu/vector_kernels.h"
#include "backends/gpu/driver_kinds.h"
#include "core/system.h"
#include "core/text.h"
#include "core/version.h"

namespace tindra::cli {
namespace {

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

std::string cpu_model() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  // Arm's kernels name no model.
  return system_names().machine;
}

gpu::About about(const std::string& name) {
  if (name == "cpu") return {cat(system_names().machine, ' ', cpu::vector_kernels().name), ""};
  return gpu::kind_of(name).about(gpu::number_of(name));
}

}  // namespace

Json describe_device(const Device& device) {
  return describe_device(device.name(), device.description(), device.memory());
}

Json describe_device(const std::string& name, const std::string& description, std::int64_t memory) {
  const auto [architecture, driver, serial] = about(name);
  return Json::object({{"name", name},
                       {"description", description},
                       {"architecture", architecture},
                       {"memory", memory},
                       {"driver", driver.empty() ? Json() : Json(driver)},
                       {"libraries", loaded_libraries(name.substr(0, name.find(':')))}});
}

Json describe_variables() {
  constexpr std::array kStarts{"TINDRA_",
                               "OPENBLAS_",
                               "POCL_",
                               "CUDA_VISIBLE_DEVICES=",
                               "CUDA_MODULE_LOADING=",
                               "CUDA_LAUNCH_BLOCKING=",
                               "HIP_VISIBLE_DEVICES=",
                               "ROCR_VISIBLE_DEVICES=",
                               "HSA_",
                               "ROC_",
                               "RUSTICL_",
                               "LD_PRELOAD=",
                               "LD_LIBRARY_PATH="};
  std::map<std::string, Json> sorted;
  for (char** entry = environ; *entry; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    if (std::ranges::any_of(kStarts, [&](const char* start) { return text.starts_with(start); }))
      sorted[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return Json::Object(sorted.begin(), sorted.end());
}

Json describe_host() {
  const utsname names = system_names();
  return Json::object({{"tindra", version()},
                       {"kernel", cat(names.sysname, ' ', names.release)},
                       {"cpu", cpu_model()},
                       {"processors", allowed_processor_count()}});
}

}  // namespace tindra::cli
