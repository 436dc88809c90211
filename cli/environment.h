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

// Maps the loaded libraries, such as "NVRTC", to versions. `user` is "cpu", "cuda", "hip", "opencl"
// or "files".
Json loaded_libraries(std::string_view user);

// The file that this process runs, or "" if the system does not say.
std::string own_executable();

// Lets the engine load from the wheels of the Python environment that holds this command.
void find_wheels();

}  // namespace tindra::cli
