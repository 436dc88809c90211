// A driver for a card that is not there. It compiles, keeps memory on the host, and runs no kernel.
#pragma once

#include <functional>

#include "backends/gpu/driver.h"

namespace tindra::gpu {

struct AbsentCard {
  backend::DeviceProperties properties;
  Language language = Language::Hip;
  // These two are as in Driver.
  std::string compiler_identity;
  std::function<std::string(const std::string& source)> compile;
  // Is given each binary, whether compiled or cached, and the kernels that are wanted of it.
  std::function<void(const std::string& binary, const std::vector<std::string>& names)> on_load;
};

std::unique_ptr<Driver> open_absent(AbsentCard card);

}  // namespace tindra::gpu
