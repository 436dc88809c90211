// Stopping a loop that may never end.
#pragma once

namespace tindra::runtime {

// Sets what such loops call every few turns, on the thread that runs them. It stops one by
// throwing, which assigns no variable, and must not use the engine.
void set_interrupt_check(void (*check)());

void check_for_interrupt();

}  // namespace tindra::runtime
