#include "io/csv_rows.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace tindra::io {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    if (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
    if (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(2);
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(2);
  }
  return text;
}

}  // namespace

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  // Python's csv module ends lines with CR CR LF on Windows, unless it is told not to.
  const std::size_t end = text.starts_with("\r\r\n") ? 3 : text.starts_with("\r\n") ? 2 : 1;
  text.remove_prefix(std::min(end, text.size()));
  return line;
}

char find_delimiter(std::string_view text) {
  // A comma may be a decimal mark and a space may be padding, so they come last.
  constexpr std::string_view kCandidates = "\t;|, ";
  constexpr int kSampledLines = 30;
  int lines = 0, lines_with[kCandidates.size()] = {};
  bool is_quoted = false;
  while (lines < kSampledLines && !text.empty()) {
    const std::string_view line = trimmed(take_line(text));
    bool has[kCandidates.size()] = {};
    lines += !line.empty() && !is_quoted;
    for (const char c : line) {
      is_quoted ^= c == '"';
      const std::size_t which = is_quoted ? kCandidates.npos : kCandidates.find(c);
      if (which != kCandidates.npos && !std::exchange(has[which], true)) ++lines_with[which];
    }
  }
  // A title or a ragged row may lack it.
  for (std::size_t i = 0; i < kCandidates.size(); ++i) {
    if (2 * lines_with[i] > lines) return kCandidates[i];
  }
  return kCandidates[std::max_element(lines_with, lines_with + 4) - lines_with];
}

bool CsvRows::next() {
  if (rest_.empty()) return false;
  ++number_;
  cells_.clear();
  for (;;) {
    if (cells_.size() == kMostCells) {
      fail<FileError>("row ", number_, " has over ", kMostCells, " cells, which is the limit");
    }
    skip_spaces();
    cells_.push_back(trimmed(rest_.starts_with('"') ? quoted_cell() : plain_cell()));
    if (delimiter_ == ' ') skip_spaces();
    if (at_end_of_row()) break;
    if (delimiter_ != ' ') rest_.remove_prefix(1);
  }
  take_line(rest_);
  return true;
}

bool CsvRows::is_blank() const { return std::ranges::all_of(cells_, &std::string_view::empty); }

bool CsvRows::at_end_of_row() const {
  return rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r';
}

void CsvRows::skip_spaces() {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
}

std::string_view CsvRows::plain_cell() {
  const char* start = rest_.data();
  while (!at_end_of_row() && rest_[0] != delimiter_) rest_.remove_prefix(1);
  return {start, rest_.data()};
}

std::string_view CsvRows::quoted_cell() {
  std::size_t end = rest_.find('"', 1);
  while (end != rest_.npos && rest_.substr(end).starts_with("\"\"")) end = rest_.find('"', end + 2);
  const std::string_view cell = rest_.substr(1, end - 1);
  if (end != rest_.npos) rest_.remove_prefix(end + 1);
  // Were text allowed after it, a stray quote could swallow rows unnoticed.
  if (end == rest_.npos || !trimmed(plain_cell()).empty()) {
    fail<FileError>("row ", number_, ", column ", cells_.size() + 1,
                    ": a quote opens the cell, and none closes it");
  }
  return cell;
}

std::string unescaped(std::string_view cell) {
  std::string text;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    text += cell[i];
    i += cell.substr(i).starts_with("\"\"");
  }
  return text;
}

}  // namespace tindra::io
