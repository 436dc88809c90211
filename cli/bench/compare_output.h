// A comparison as JSON and for a terminal.
#pragma once

#include "bench/compare.h"

namespace tindra::cli::bench {

Json to_json(const Comparison& comparison);
std::string to_text(const Comparison& comparison);

}  // namespace tindra::cli::bench
