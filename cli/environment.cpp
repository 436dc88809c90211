#include "environment.h"

#include <sched.h>
#include <sys/utsname.h>

#include <fstream>

#include "backends/cpu/vector_kernels.h"
#include "backends/gpu/about.h"
#include "core/text.h"
#include "libraries.h"
#include "version.h"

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
  const int number = std::stoi(name.substr(name.find(':') + 1));
  return name.starts_with("cuda:") ? gpu::about_cuda(number) : gpu::about_opencl(number);
}

}  // namespace

Json describe_device(const Device& device) {
  const std::string name = device.name();
  const auto [architecture, driver] = about(name);
  return Json::object({{"name", name},
                       {"description", device.description()},
                       {"architecture", architecture},
                       {"memory", device.memory()},
                       {"driver", driver.empty() ? Json() : Json(driver)},
                       {"libraries", loaded_libraries(name.substr(0, name.find(':')))}});
}

Json describe_host() {
  const utsname names = system_names();
  cpu_set_t allowed;
  const bool is_counted = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return Json::object({{"tindra", version()},
                       {"kernel", cat(names.sysname, ' ', names.release)},
                       {"cpu", cpu_model()},
                       {"processors", is_counted ? Json(CPU_COUNT(&allowed)) : Json()}});
}

}  // namespace tindra::cli
