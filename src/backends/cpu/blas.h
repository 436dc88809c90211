// OpenBLAS, loaded at first need and kept to one thread, since our pool calls it.
#pragma once

#include "core/shared_library.h"

namespace tindra::cpu {

// Throws DeviceError if it is not installed.
const SharedLibrary& openblas();

// A function by its usual name, whichever prefix this build gives it. Null if there is none.
void* openblas_symbol(const std::string& name);

}  // namespace tindra::cpu
