// For front ends that keep several `Compiled` for one function, as Python does for each signature.
#pragma once

#include "core/function_ref.h"
#include "device/precedents.h"

namespace tindra {

// What `jit` compiles during `work`, on this thread, follows `precedents` instead of its own.
void with_precedents(backend::Precedents& precedents, FunctionRef<void()> work);

}  // namespace tindra
