// Finding ROCm's libraries.
#pragma once

#include "core/shared_library.h"

namespace tindra::gpu::hip {

// The first of `names` in `preferred`, else in $ROCM_PATH/lib or $ROCM_PATH, else on the library
// path or in /opt/rocm/lib. Throws DeviceError, naming them briefly, if there is none.
SharedLibrary find_rocm_library(const std::vector<std::string>& names,
                                const std::string& preferred = "");

// The folder of the library that defines `symbol`, with a slash at its end.
std::string folder_of(const void* symbol);

// Its true name, which has its release in it, and its size.
std::string file_identity(const void* symbol);

// Loads comgr, ROCm's compiler, from `folder` if it is there. Throws DeviceError if it is missing,
// or would abort this process.
SharedLibrary load_comgr(const std::string& folder);

}  // namespace tindra::gpu::hip
