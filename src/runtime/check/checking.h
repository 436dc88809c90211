// TINDRA_CHECK: comparing each kernel with the CPU as a program runs.
#pragma once

#include <string>

#include "device/device.h"

namespace tindra::runtime {

enum class CheckMode : std::uint8_t { Off, Values, ValuesAndNans };

// What TINDRA_CHECK asks for. Throws ValueError if it is malformed.
CheckMode check_mode();

struct Checking {
  backend::Device* cpu = nullptr;  // Not the one that is checked, whose fault it could raise.
  bool stops_at_nan = false;
  // For messages. If it is empty, a wrong kernel's operations are not tried one by one.
  std::string title;
};

}  // namespace tindra::runtime
