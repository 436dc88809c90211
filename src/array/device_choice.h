// From a device's name, or from none, to its driver.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/driver.h"

namespace tindra {

// The full name, such as "cuda:0", of the device that a user's `name` means. "cpu" and "cpu:0"
// give "cpu" and load nothing. Throws ValueError for a malformed name and DeviceError for an
// absent device.
std::string resolve_device_name(std::string_view name);

// The full name of the device to use when the program names none.
std::string default_device_name();

// The full names of all devices, "cpu" first.
std::vector<std::string> list_device_names();

// From now on the device of that full name counts as absent, for that reason.
void refuse_device(const std::string& name, const std::string& reason);

// The driver of a full name other than "cpu".
std::unique_ptr<gpu::Driver> open_driver(const std::string& name);

}  // namespace tindra
