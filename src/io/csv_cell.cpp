#include "io/csv_cell.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

namespace tindra::io {
namespace {

// Removes the sign, and returns whether it was a minus.
bool take_sign(std::string_view& text) {
  for (const std::string_view sign : {"-", "+", "\xe2\x88\x92"}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    return sign != "+";
  }
  return false;
}

bool parse(std::string_view text, double& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) value = INFINITY;
  return error != std::errc::invalid_argument && end == text.data() + text.size();
}

// In any case.
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto lowercase = [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; };
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(text, word, {}, lowercase); });
}

}  // namespace

CsvCell::CsvCell(std::string_view text) {
  std::string_view digits = text;
  const bool is_negative = take_sign(digits);
  for (const char c : digits) {
    if (c == '.' || c == ',') mark = c;
  }
  std::string with_point;
  if (mark == ',') {
    with_point = digits;
    with_point[digits.find(',')] = '.';
    digits = with_point;
  }
  if (!digits.starts_with('-') && parse(digits, value)) {
    if (is_negative) value = -value;
    if (std::isnan(value)) kind = Kind::Missing;
    return;
  }
  value = is_one_of(text, {"true"});
  if (is_one_of(text, {"true", "false"})) return;
  const bool is_missing = is_one_of(text, {"", "?", "-", "na", "n/a", "#n/a", "null", "none"});
  kind = is_missing ? Kind::Missing : Kind::Text;
}

bool names_a_total(std::string_view text) {
  return is_one_of(text, {"total", "total:", "totals", "grand total", "sum"});
}

bool needs_apostrophe(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of("' \t\r\n"), name.size()));
  // The full-width signs start a formula in East Asian locales.
  constexpr std::string_view kStarts[] = {
      "=", "+", "-", "@", "#", "sep=", "\uff1d", "\uff0b", "\uff0d", "\uff20", "SEP="};
  return std::ranges::any_of(kStarts, [&](auto start) { return name.starts_with(start); }) ||
         CsvCell(name).kind == CsvCell::Kind::Number;
}

bool may_be_thousands(std::string_view number) {
  take_sign(number);
  const std::size_t mark = number.find_first_of(".,");
  return mark >= 1 && mark <= 3 && number.size() == mark + 4 && number[0] != '0' &&
         number.find_first_of("eE") == number.npos;
}

}  // namespace tindra::io
