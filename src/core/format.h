// Numbers, lists and tables for people.
#pragma once

#include <cstdint>
#include <vector>

#include "core/text.h"

namespace tindra {

// `value` by one of fmt's patterns, such as "{:.1f} s".
std::string formatted(std::string_view pattern, double value);
std::string formatted(std::string_view pattern, std::string_view value);
std::string hexadecimal(std::uint32_t number, int digits);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// `describe` gives anything that `cat` takes.
template <class Items, class Describe>
std::string join(const Items& items, std::string_view separator, const Describe& describe) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(cat(describe(item)));
  return join(parts, separator);
}

using TextTable = std::vector<std::vector<std::string>>;
// Indented by two spaces. `alignment` has '<' or '>' for each column, as fmt spells left and right.
std::string format_table(std::string_view alignment, const TextTable& rows);

}  // namespace tindra
