// What a result depends on besides the command: the machine, its drivers and its libraries.
#pragma once

#include "tindra/device.h"
#include "tindra/json.h"

namespace tindra::cli {

// {name, description, architecture, memory, driver, libraries}. The CPU's driver is null.
// `libraries` maps each that serves the device and is loaded by now to its version. It loads none.
Json describe_device(const Device& device);
Json describe_device(const std::string& name, const std::string& description, std::int64_t memory);

// {tindra, kernel, cpu, processors}, the last being how many this process may use.
Json describe_host();

// The environment variables that are set, of those that can change speed or results.
Json describe_variables();

}  // namespace tindra::cli
