// Some builds of ROCm and of OpenCL drivers each carry Clang, but share one LLVM. Debian 12's comgr
// and PoCL do. Whichever is loaded second registers Clang's options again, and LLVM aborts.
#pragma once

#include <string_view>

#include "core/function_ref.h"

namespace tindra::gpu {

// Whether this process has a library with `part` in its file's name.
bool is_loaded(std::string_view part);

// Whether `load` would end that way, which a forked child finds out.
bool aborts_in_llvm(FunctionRef<void()> load);

}  // namespace tindra::gpu
