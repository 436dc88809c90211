// The CPU back end.
#pragma once

#include "device/device.h"

namespace tindra::cpu {

std::unique_ptr<backend::Device> make_device();

}  // namespace tindra::cpu
