#include "bench/units.h"

#include <array>

#include "core/format.h"

namespace tindra::cli::bench {

std::string duration(double seconds) {
  constexpr std::array kUnits{" s", " ms", " us", " ns"};
  if (seconds == 0) return "0 s";
  std::size_t unit = 0;
  double value = seconds;
  for (; value < 1 && unit + 1 < kUnits.size(); ++unit) value *= 1000;
  return formatted(value < 10 ? "{:.2f}" : value < 100 ? "{:.1f}" : "{:.0f}", value) + kUnits[unit];
}

std::string change(double before, double after) {
  return before == 0 ? "" : formatted("{:+.1f}%", 100 * (after / before - 1));
}

}  // namespace tindra::cli::bench
