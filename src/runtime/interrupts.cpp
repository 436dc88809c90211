#include "runtime/interrupts.h"

#include <atomic>

namespace tindra::runtime {
namespace {

std::atomic<void (*)()> current = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { current = check; }

void check_for_interrupt() {
  if (const auto check = current.load()) check();
}

}  // namespace tindra::runtime
