// The versions of the optional libraries that this process has loaded.
#pragma once

#include <string_view>

#include "tindra/json.h"

namespace tindra::cli {

// Maps names, such as "NVRTC", to versions. `user` is "cpu", "cuda", "hip", "opencl" or "files".
Json loaded_libraries(std::string_view user);

}  // namespace tindra::cli
