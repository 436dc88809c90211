// The rules that pick a device, apart from the machine that they are applied to.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/driver.h"

namespace tindra {

// Everything that the choice depends on. Asking for candidates loads a driver.
class Machine {
 public:
  virtual ~Machine() = default;
  [[nodiscard]] virtual std::optional<std::string> variable(const char* name) const = 0;
  // Whether the kernel has a driver for any GPU. It loads nothing.
  [[nodiscard]] virtual bool has_gpu_node() const = 0;
  // These three are as in driver.h.
  [[nodiscard]] virtual std::vector<gpu::Candidate> cuda_candidates() const = 0;
  [[nodiscard]] virtual std::string cuda_refusal(int number) const = 0;
  [[nodiscard]] virtual std::vector<gpu::Candidate> opencl_candidates() const = 0;
  // Tells the user of a GPU that is passed over.
  virtual void notify(const std::string& message) const = 0;
};

// As in device_choice.h.
std::string resolve_device_name(const Machine& machine, std::string_view name);
std::string default_device_name(const Machine& machine);
std::vector<std::string> list_device_names(const Machine& machine);

}  // namespace tindra
