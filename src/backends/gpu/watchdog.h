// Keeps launches short on a card that the system resets when one takes a few seconds. Blocks that
// do not wait for each other are divided among several launches, and an implementation whose blocks
// cannot be refuses long work.
#pragma once

#include "device/device.h"

namespace tindra::gpu {

// Among how many launches to divide the blocks that do `work`.
int64_t launches_for_watchdog(const std::vector<backend::Part>& work,
                              const backend::DeviceProperties& properties);

// Has an implementation whose launch cannot be divided refuse work that might take too long.
backend::Implementation mindful_of_watchdog(backend::Implementation implementation,
                                            const backend::DeviceProperties& properties);

}  // namespace tindra::gpu
