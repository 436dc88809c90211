#include "bench/values.h"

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

Json::Object leaves(const Json& object) {
  Json::Object found;
  for (const auto& [name, value] : object.as_object()) {
    if (value.is_object()) {
      for (const auto& [inner, leaf] : leaves(value))
        found.emplace_back(cat(name, '.', inner), leaf);
    } else if (!value.is_null()) {
      found.emplace_back(name, value);
    }
  }
  return found;
}

std::string plain(const Json& value) {
  return value.is_string() ? value.as_string() : value.is_null() ? "none" : value.dump();
}

}  // namespace tindra::cli::bench
