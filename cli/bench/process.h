// What the system knows about this process.
#pragma once

#include <cstdint>

#include "tindra/json.h"

namespace tindra::cli::bench {

// The seconds since it was started. Time spent waiting may be up to a tick of 10 ms short.
double process_age();
std::int64_t peak_resident_bytes();

}  // namespace tindra::cli::bench
