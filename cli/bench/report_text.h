// A report for a terminal.
#pragma once

#include "bench/report.h"

namespace tindra::cli::bench {

std::string to_text(const Report& report);

}  // namespace tindra::cli::bench
