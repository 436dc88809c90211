// OpenBLAS, loaded at first need and kept to one thread, since our pool calls it.
#pragma once

#include "core/shared_library.h"

namespace tindra::cpu {

// Throws DeviceError if it is not installed.
const SharedLibrary& openblas();

// Held during a call. The usual builds have memory for 64 callers, and may crash with more.
class BlasTurn {
 public:
  BlasTurn();
  ~BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
};

// A function by its usual name, whichever prefix this build gives it. Null if there is none.
void* openblas_symbol(const std::string& name);

}  // namespace tindra::cpu
