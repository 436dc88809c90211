#include "backends/gpu/shuffle_check.h"

#include <algorithm>
#include <array>

#include "backends/gpu/codegen/shuffles.h"
#include "backends/gpu/codegen/text_template.h"
#include "backends/gpu/shuffle_check.cuh.h"

namespace tindra::gpu {
namespace {

// Returns what is wrong, or "".
std::string try_shuffles(GpuDevice& device) {
  Driver& driver = device.driver();
  const int threads = std::min(256, device.properties().max_block_threads);
  const auto release = [&](void* base) { driver.release(base); };
  const std::unique_ptr<void, decltype(release)> memory(driver.allocate(threads), release);
  if (!memory) fail<MemoryError>(device.properties().name, " has no free memory");
  const backend::Address answers{memory.get(), 0};
  std::vector<std::uint8_t> is_right(threads);
  try {
    const FunctionHandle& function = device.library().request(
        "shuffles", shuffles(driver.language(), device.properties(), threads) +
                        fill_in(shuffle_check_cuh::kText,
                                {{"threads", threads}, {"name", KernelLibrary::kName}}));
    device.library().build();
    const std::unique_ptr<Launcher> launcher = driver.launcher(function, {1, threads}, {0});
    launcher->launch(std::array{answers});
    driver.download(is_right.data(), answers, threads);
  } catch (const DeviceError& error) {
    return error.what();
  }
  return std::ranges::count(is_right, 1) == threads ? "" : "a lane got another's value";
}

}  // namespace

backend::DeviceProperties with_checked_shuffles(GpuDevice& device) {
  constexpr const char* kName = "shuffles";
  backend::DeviceProperties properties = device.properties();
  // CUDA defines a warp's lanes. A device has no `validate` if the self-check is off.
  if (properties.shuffle_lanes > 1 && device.driver().language() != Language::Cuda &&
      device.validate && !device.disabled.contains(kName)) {
    if (const std::string fault = try_shuffles(device); !fault.empty()) {
      device.disabled.emplace(kName, "it failed the self-check");
      notify_once(cat("not using shuffles on ", properties.name,
                      ", which will be slower; they failed the self-check: ", fault));
    }
  }
  if (device.disabled.contains(kName)) properties.shuffle_lanes = 1;
  return properties;
}

}  // namespace tindra::gpu
