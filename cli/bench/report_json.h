// A report as JSON. docs/bench.md describes the format.
#pragma once

#include "bench/report.h"

namespace tindra::cli::bench {

inline constexpr int kFormatVersion = 1;

Json to_json(const Report& report);
// These throw FileError, naming the source and the field, for what is not a sound report.
Report parse_report(const std::string& text, const std::string& source);
Report read_report(const std::string& path);

}  // namespace tindra::cli::bench
