// A device's loaded kernels. Each is found by its source: in memory, else on disk, else compiled.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "backends/gpu/driver.h"

namespace tindra::gpu {

class KernelLibrary {
 public:
  // Stands for the kernel's name in its source.
  static constexpr std::string_view kName = "KERNEL_NAME";

  // `prelude` goes once before the kernels of each module.
  KernelLibrary(Driver& driver, std::string prelude);
  ~KernelLibrary();

  // Asks for the one kernel that `source` defines, whose name will start with `label`, an
  // identifier. The handle, which never moves, is null until `build` has returned.
  const FunctionHandle& request(std::string_view label, std::string source);

  // The name of the kernel for which `request` returned `handle`.
  [[nodiscard]] const std::string& name(const FunctionHandle& handle) const;

  // Loads every kernel requested since the last call, compiling the missing ones in a few modules,
  // in parallel. Returns how many it compiled. After a failure they may be requested again.
  std::int64_t build();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tindra::gpu
