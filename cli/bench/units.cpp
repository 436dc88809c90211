#include "bench/units.h"

#include <array>
#include <cstdio>

#include "core/text.h"

namespace tindra::cli::bench {

std::string fixed(double value, int decimals) {
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, value);
  return text.data();
}

std::string duration(double seconds) {
  constexpr std::array kUnits{" s", " ms", " us", " ns"};
  if (seconds == 0) return "0 s";
  std::size_t unit = 0;
  double value = seconds;
  for (; value < 1 && unit + 1 < kUnits.size(); ++unit) value *= 1000;
  return fixed(value, (value < 100) + (value < 10)) + kUnits[unit];
}

std::string change(double before, double after) {
  if (before == 0) return "";
  return cat(after >= before ? "+" : "", fixed(100 * (after / before - 1), 1), '%');
}

}  // namespace tindra::cli::bench
