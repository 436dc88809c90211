// fmt is slow to compile, and so included only here. Its headers alone leave nothing to link.
#include "core/format.h"

#define FMT_HEADER_ONLY
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tindra {

std::string formatted(std::string_view pattern, double value) {
  return fmt::format(fmt::runtime(pattern), value);
}

std::string formatted(std::string_view pattern, std::string_view value) {
  return fmt::format(fmt::runtime(pattern), value);
}

std::string hexadecimal(std::uint32_t number, int digits) {
  return fmt::format("{:0{}x}", number, digits);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string format_table(std::string_view alignment, const TextTable& rows) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths.at(i), row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += fmt::format(fmt::runtime(cat("  {:", alignment[i], "{}}")), row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace tindra
