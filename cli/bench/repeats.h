// Running a benchmark in fresh processes, as each gives one sample of start-up.
#pragma once

#include "bench/report.h"

namespace tindra::cli::bench {

// Runs this command `count` times in turn with `words`, which must make it print a report.
Report measure_in_processes(std::vector<std::string> words, std::int64_t count);

}  // namespace tindra::cli::bench
