#include "runtime/interrupts.h"

#include <atomic>

namespace tindra::runtime {
namespace {

std::atomic<void (*)()> current = nullptr;
std::atomic<void (*)(FunctionRef<void()>)> current_waiter = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { current = check; }

void check_for_interrupt() {
  if (const auto check = current.load()) check();
}

void set_waiter(void (*waiter)(FunctionRef<void()>)) { current_waiter = waiter; }

void wait_politely(FunctionRef<void()> wait) {
  const auto waiter = current_waiter.load();
  waiter ? waiter(wait) : wait();
}

}  // namespace tindra::runtime
