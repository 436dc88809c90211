// The CPU's Argsort.
#pragma once

#include "device/task.h"

namespace tindra::cpu {

backend::Implementation line_sort();

}  // namespace tindra::cpu
