#include "io/csv_header.h"

#include <algorithm>

#include "io/csv_cell.h"
#include "io/text_file.h"

namespace tindra::io {
namespace {

using Cells = std::vector<std::string_view>;
using Kind = CsvCell::Kind;

constexpr std::string_view kAskForHeader = "; say which with the option header or no-header";

struct Preamble {
  std::int64_t lines = 0;
  std::optional<char> delimiter;
  std::string_view last_comment;
};

// Not a spreadsheet's error, such as #N/A or #DIV/0!.
bool is_comment(std::string_view line) {
  return line.starts_with('#') && (line.size() == 1 || line[1] < 'A' || line[1] > 'Z');
}

// Removes the lines before the table. It stops at a line with a '#' for which `is_data` holds.
template <class F>
Preamble take_preamble(std::string_view& text, const F& is_data) {
  Preamble preamble;
  for (std::string_view rest = text; !rest.empty(); text = rest, ++preamble.lines) {
    const std::string_view line = take_line(rest), bare = line.substr(line.starts_with('"'));
    if (bare.size() > 4 && (bare.starts_with("sep=") || bare.starts_with("SEP="))) {
      preamble.delimiter = bare[4];
    } else if (is_comment(line) && !is_data(line)) {
      preamble.last_comment = line.substr(1);
    } else if (!line.empty()) {
      break;
    }
  }
  return preamble;
}

// Moves to the next row that has something in it.
bool next_filled(CsvRows& rows) {
  while (rows.next()) {
    if (!rows.is_blank()) return true;
  }
  return false;
}

std::ptrdiff_t count(const Cells& cells, Kind kind) {
  return std::ranges::count(cells, kind, [](std::string_view cell) { return CsvCell(cell).kind; });
}

// pandas names the columns of a bare array 0, 1, 2 and so on.
bool numbers_count_up(const Cells& cells) {
  int next = 0;
  return std::ranges::all_of(cells, [&](std::string_view cell) {
    return CsvCell(cell).kind != Kind::Number || cell == cat(next++);
  });
}

bool has_fractions(const Cells& cells) {
  return std::ranges::any_of(cells, [](std::string_view cell) { return CsvCell(cell).mark != 0; });
}

// The cells of a comment, or none if it cannot be cut into any.
Cells cells_in(std::string_view comment, char delimiter) {
  try {
    CsvRows row(comment, delimiter, 0);
    return next_filled(row) ? row.cells() : Cells{};
  } catch (const FileError&) {
    return {};
  }
}

// Whether some cell is text where the row below has a number, as a name would be.
bool names_a_number(const Cells& cells, const Cells& below) {
  for (std::size_t i = 0; i < std::min(cells.size(), below.size()); ++i) {
    if (CsvCell(cells[i]).kind == Kind::Text && CsvCell(below[i]).kind == Kind::Number) return true;
  }
  return false;
}

// Whether a line that starts with '#' may be a row like `plain`, the first that does not, as when
// ids or colours are in the first column. A table whose rows all start so has no `plain`.
bool may_be_data(std::string_view line, char delimiter, const Cells& plain) {
  const Cells cells = cells_in(line.substr(1), delimiter);
  if (count(cells, Kind::Text) == std::ssize(cells) - std::ranges::count(cells, "")) return false;
  if (plain.empty()) return cells.size() > 1 || count(cells, Kind::Number) == 1;
  // Nothing above a header is data.
  if (count(plain, Kind::Text) == std::ssize(plain) - std::ranges::count(plain, "")) return false;
  const bool has_numbers = count(cells, Kind::Number) > 0;
  if (cells.size() != plain.size()) return line[1] != ' ' && count(cells, Kind::Text) == 0;
  return (has_numbers && line[1] != ' ') || !names_a_number(cells, plain);
}

// Whether its numbers may be the years that head a wide table.
bool are_years(const Cells& cells) {
  return std::ranges::all_of(cells, [](std::string_view text) {
    const CsvCell cell(text);
    return cell.kind != Kind::Number || (!cell.mark && cell.value >= 1900 && cell.value <= 2100);
  });
}

bool is_header(const CsvRows& row) {
  const Cells& cells = row.cells();
  CsvRows next = row;
  const Cells below = next_filled(next) ? next.cells() : Cells{};
  const std::ptrdiff_t numbers = count(cells, Kind::Number), texts = count(cells, Kind::Text);
  const auto ask = [&](std::string_view doubt) {
    fail<FileError>("row ", row.number(), doubt, kAskForHeader);
  };
  // Text above text, as in a column of ids, does not tell a header from data.
  const bool has_names = names_a_number(cells, below);
  if (numbers == 0 && texts > 0 && !has_names && count(below, Kind::Number) > 0) {
    ask(" names no column of numbers, so it may be a header or data with missing values");
  }
  if (numbers == 0) return texts > 0;
  if (numbers_count_up(cells)) {
    if (cells[0].empty() || (has_names && numbers > 2)) return true;
    // "0" and "0,1" are common as labels, which have no fractions.
    if (numbers > 2 || has_fractions(below)) {
      ask(" counts up from 0, so it may be data or the header that pandas gives to unnamed "
          "columns");
    }
  }
  if (numbers > 1 && are_years(cells) && !are_years(below)) {
    ask(" has only years, so it may be data or a header");
  }
  if (texts == 0) return false;
  const auto text = std::ranges::find_if(
      cells, [](std::string_view cell) { return CsvCell(cell).kind == Kind::Text; });
  fail<FileError>("row ", row.number(), ", column ", text - cells.begin() + 1, ": ", quote(*text),
                  " is not a number but others in the row are, so it may be data or a header",
                  kAskForHeader);
}

// A title is a lone cell of text. It is passed over only if a header or a blank row follows, so no
// data is lost.
CsvRows past_titles(const CsvRows& start) {
  const auto is_title = [](const Cells& cells) {
    return CsvCell(cells[0]).kind == Kind::Text &&
           std::ranges::count(cells, "") == std::ssize(cells) - 1;
  };
  CsvRows before = start, row = start;
  bool has_title = false, has_gap = false;
  for (; row.next() && (row.is_blank() || is_title(row.cells())); before = row) {
    has_gap = row.is_blank();
    has_title |= !has_gap;
  }
  const Cells& cells = row.cells();
  const bool has_names = count(cells, Kind::Number) == 0 && count(cells, Kind::Text) > 1;
  return has_title && (has_names || (has_gap && count(cells, Kind::Number) > 1)) ? before : start;
}

std::vector<std::string> names_in(const Cells& cells) {
  std::vector<std::string> names(cells.size());
  std::ranges::transform(cells, names.begin(), [](std::string_view cell) {
    return unescaped(cell.substr(cell.starts_with('\'') && needs_apostrophe(cell)));
  });
  return names;
}

// Whether a comment is the header of `first`, as numpy.savetxt writes one.
bool is_commented_header(std::string_view comment, const CsvRows& first, bool is_stated) {
  const Cells names = cells_in(comment, first.delimiter()), &cells = first.cells();
  if (names.size() != cells.size()) return false;
  if (count(cells, Kind::Text) == 0) return is_stated || !is_header(first);
  // A row of text and numbers may itself be the header, below a remark.
  return count(names, Kind::Number) == 0 && names_a_number(names, cells) &&
         (!comment.starts_with(' ') || (is_stated && !are_years(cells)));
}

}  // namespace

CsvHeader read_csv_header(std::string_view text, const CsvOptions& options) {
  std::string_view plain_text = text;
  const Preamble longest = take_preamble(plain_text, [](std::string_view) { return false; });
  const std::optional<char> stated = options.delimiter ? options.delimiter : longest.delimiter;
  const char delimiter = stated ? *stated : find_delimiter(plain_text.empty() ? text : plain_text);
  CsvRows plain(plain_text, delimiter, longest.lines);
  const Cells first_plain = next_filled(plain) ? plain.cells() : Cells{};
  const Preamble preamble = take_preamble(
      text, [&](std::string_view line) { return may_be_data(line, delimiter, first_plain); });

  const CsvRows start(text, delimiter, preamble.lines);
  CsvRows first = start;
  if (!next_filled(first)) fail<FileError>("it has no rows");
  const std::size_t width = first.cells().size();
  if (options.header == false) return {std::vector<std::string>(width), false, start};
  const bool is_stated = options.header.has_value();

  if (is_commented_header(preamble.last_comment, first, is_stated)) {
    return {names_in(cells_in(preamble.last_comment, delimiter)), true, start};
  }
  const CsvRows table = past_titles(start);
  next_filled(first = table);
  if (is_stated || is_header(first)) return {names_in(first.cells()), true, first};
  return {std::vector<std::string>(first.cells().size()), false, table};
}

std::string column_key(std::string_view name) {
  return lowercase(name.substr(std::min(name.find_first_not_of("# "), name.size())));
}

}  // namespace tindra::io
