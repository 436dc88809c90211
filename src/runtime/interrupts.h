// What a host language may ask of long waits: stopping a loop that may never end, and letting its
// other threads run.
#pragma once

#include "core/function_ref.h"

namespace tindra::runtime {

// Sets what such loops call every few turns, on the thread that runs them. It stops one by
// throwing, which assigns no variable, and must not use the engine.
void set_interrupt_check(void (*check)());

void check_for_interrupt();

// Sets what surrounds a wait for another thread, which may be in a callback and need Python's lock.
void set_waiter(void (*waiter)(FunctionRef<void()> wait));

void wait_politely(FunctionRef<void()> wait);

}  // namespace tindra::runtime
