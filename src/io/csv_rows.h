// Cutting CSV text into rows and cells. Errors are FileErrors that leave the path to the caller.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tindra::io {

// Removes a line from `text`, and returns it without its end, which is LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

// The character that parts the cells of the first lines of `text`.
char find_delimiter(std::string_view text);

// A place in the text. A copy goes on from the same place.
class CsvRows {
 public:
  static constexpr std::size_t kMostCells = 1'000'000;

  CsvRows(std::string_view text, char delimiter, std::int64_t rows_before)
      : rest_(text), delimiter_(delimiter), number_(rows_before) {}

  // Moves to the next row, unless the text has ended. An empty line has one empty cell.
  bool next();

  // Without the quotes and spaces around them. A quote within one is still doubled.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  [[nodiscard]] bool is_blank() const;
  // From 1, as a spreadsheet counts.
  [[nodiscard]] std::int64_t number() const { return number_; }
  [[nodiscard]] char delimiter() const { return delimiter_; }

 private:
  [[nodiscard]] bool at_end_of_row() const;
  void skip_spaces();
  std::string_view plain_cell();
  std::string_view quoted_cell();

  std::string_view rest_;
  char delimiter_;
  std::int64_t number_;
  std::vector<std::string_view> cells_;
};

// A cell's text, with each doubled quote made single.
std::string unescaped(std::string_view cell);

}  // namespace tindra::io
