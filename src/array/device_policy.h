// The rules that pick a device, apart from the machine that they are applied to.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/driver_kinds.h"

namespace tindra {

// Everything that the choice depends on. Asking for candidates loads a driver.
class Machine {
 public:
  virtual ~Machine() = default;
  [[nodiscard]] virtual std::optional<std::string> variable(const char* name) const = 0;
  // Whether the kernel has a driver for any GPU. It loads nothing.
  [[nodiscard]] virtual bool has_gpu_node() const = 0;
  // How many of NVIDIA's or AMD's cards it offers this process. It loads nothing.
  [[nodiscard]] virtual int count_cards(gpu::Vendor vendor) const = 0;
  // These two are as in the DriverKind of that name.
  [[nodiscard]] virtual std::vector<gpu::Candidate> candidates(std::string_view kind) const = 0;
  [[nodiscard]] virtual std::string refusal(std::string_view kind, int number) const = 0;
  // Tells the user of a GPU that is passed over.
  virtual void notify(const std::string& message) const = 0;
  // This process's number among the machine's ranks, which take its GPUs in turn.
  [[nodiscard]] virtual int local_rank() const { return 0; }
};

// As in device_choice.h.
std::string resolve_device_name(const Machine& machine, std::string_view name);
std::string default_device_name(const Machine& machine);
std::vector<std::string> list_device_names(const Machine& machine);

}  // namespace tindra
