// The libraries that pip installs beside the command: OpenBLAS, NVIDIA's and HDF5.
#pragma once

#include <string>

namespace tindra::cli {

// The file that this process runs, or "" if the system does not say.
std::string own_executable();

// Lets the engine load from the wheels of the Python environment that holds this command.
void find_wheels();

}  // namespace tindra::cli
