// What a cell of a CSV file holds.
#pragma once

#include <string_view>

namespace tindra::io {

struct CsvCell {
  enum class Kind { Number, Missing, Text };

  // It takes either decimal mark, and "true" and "false" as 1 and 0.
  explicit CsvCell(std::string_view text);

  Kind kind = Kind::Number;
  // Infinite if no float64 holds it.
  double value = 0;
  // '.', ',', or 0 if it has neither.
  char mark = 0;
};

// Whether it is a spreadsheet's label for a row of totals.
bool names_a_total(std::string_view text);

// Whether a spreadsheet or our reader would take this name for a formula, a number or a remark,
// unless an apostrophe came first. So too if it has apostrophes before such a name.
bool needs_apostrophe(std::string_view name);

// Whether a number's mark could as well part thousands, as in "1,234".
bool may_be_thousands(std::string_view number);

}  // namespace tindra::io
