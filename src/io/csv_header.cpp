#include "io/csv_header.h"

#include <algorithm>

#include "io/csv_cell.h"
#include "io/messages.h"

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

Preamble take_preamble(std::string_view& text) {
  Preamble preamble;
  for (std::string_view rest = text; !rest.empty(); text = rest, ++preamble.lines) {
    const std::string_view line = take_line(rest), bare = line.substr(line.starts_with('"'));
    if (bare.size() > 4 && (bare.starts_with("sep=") || bare.starts_with("SEP="))) {
      preamble.delimiter = bare[4];
    } else if (is_comment(line)) {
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

bool is_header(const CsvRows& row) {
  const Cells& cells = row.cells();
  const std::ptrdiff_t numbers = count(cells, Kind::Number), texts = count(cells, Kind::Text);
  if (numbers == 0) return texts > 0;
  if (numbers_count_up(cells)) {
    if (cells[0].empty() || (texts > 0 && numbers > 2)) return true;
    // "0" and "0,1" are common as labels, which have no fractions.
    if (CsvRows below = row; numbers > 2 || (next_filled(below) && has_fractions(below.cells()))) {
      fail<FileError>("row ", row.number(), " counts up from 0, so it may be data or the header ",
                      "that pandas gives to unnamed columns", kAskForHeader);
    }
  }
  if (texts == 0) return false;
  const auto text = std::ranges::find_if(
      cells, [](std::string_view cell) { return CsvCell(cell).kind == Kind::Text; });
  fail<FileError>("row ", row.number(), ", column ", text - cells.begin() + 1, ": ", quote(*text),
                  " is not a number but others in the row are, so it may be data or a header",
                  kAskForHeader);
}

// A title is a lone cell of text. It is passed over only if a header follows, so no data is lost.
void skip_titles(CsvRows& first) {
  const auto is_title = [](const Cells& cells) {
    return CsvCell(cells[0]).kind == Kind::Text &&
           std::ranges::count(cells, "") == std::ssize(cells) - 1;
  };
  CsvRows row = first;
  while (is_title(row.cells())) {
    if (!next_filled(row)) return;
  }
  if (count(row.cells(), Kind::Number) == 0 && count(row.cells(), Kind::Text) > 1) first = row;
}

std::vector<std::string> names_in(const Cells& cells) {
  std::vector<std::string> names(cells.size());
  std::ranges::transform(cells, names.begin(), unescaped);
  return names;
}

}  // namespace

CsvHeader read_csv_header(std::string_view text, const CsvOptions& options) {
  const Preamble preamble = take_preamble(text);
  const std::optional<char> stated = options.delimiter ? options.delimiter : preamble.delimiter;
  const CsvRows start(text, stated ? *stated : find_delimiter(text), preamble.lines);
  CsvRows first = start;
  if (!next_filled(first)) fail<FileError>("it has no rows");
  const std::size_t width = first.cells().size();
  if (options.header == false) return {std::vector<std::string>(width), false, start};
  const bool is_stated = options.header.has_value();

  // numpy.savetxt writes the header as a comment.
  if (count(first.cells(), Kind::Text) == 0 && preamble.last_comment.find('"') == text.npos) {
    CsvRows comment(preamble.last_comment, start.delimiter(), preamble.lines - 1);
    if (next_filled(comment) && comment.cells().size() == width &&
        (is_stated || !is_header(first))) {
      return {names_in(comment.cells()), true, start};
    }
  }
  skip_titles(first);
  if (is_stated || is_header(first)) return {names_in(first.cells()), true, first};
  return {std::vector<std::string>(width), false, start};
}

}  // namespace tindra::io
