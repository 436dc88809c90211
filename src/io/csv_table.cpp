#include "io/csv_table.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/dispatch.h"
#include "core/function_ref.h"
#include "io/csv_cell.h"
#include "io/file.h"
#include "io/text_file.h"

namespace tindra::io {
namespace {

using Describe = FunctionRef<std::string()>;

// Holds the numbers of a table to one decimal mark, and refuses to guess at one such as 1,234.
class DecimalMark {
 public:
  DecimalMark(std::optional<char> stated, char delimiter)
      : mark_(stated.value_or(0)), is_certain_(stated.has_value()), delimiter_(delimiter) {}

  void see(char mark, std::string_view number, Describe describe) {
    if (mark_ == 0) {
      mark_ = mark;
      first_ = describe();
      // Only where semicolons part the cells do points part thousands.
      is_certain_ = mark == '.' && delimiter_ != ';';
    }
    if (mark != mark_) {
      fail<FileError>(describe(), " has '", mark, "' where the decimal mark is '", mark_, "'",
                      first_.empty() ? "" : ", as in ", first_,
                      "; save it with one mark, and with no thousands separators");
    }
    is_certain_ = is_certain_ || !may_be_thousands(number);
  }

  void finish() const {
    if (mark_ == 0 || is_certain_) return;
    fail<FileError>(first_, " may have a decimal mark or a thousands separator; set the option ",
                    "decimal to '", mark_, "', or save it with no thousands separators");
  }

 private:
  char mark_;
  bool is_certain_;
  char delimiter_;
  std::string first_;
};

void require_number(const CsvCell& cell, std::string_view text, Describe describe) {
  if (cell.kind == CsvCell::Kind::Number) return;
  if (cell.kind == CsvCell::Kind::Missing) fail<FileError>(describe(), " is a missing value");
  const bool has_digits = text.find_first_of("0123456789") != text.npos;
  fail<FileError>(describe(), " is not a number",
                  has_digits ? "; dates, units and thousands separators are not read" : "");
}

// False if a T cannot hold `value`.
template <class T>
bool store(double value, char* destination) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    // From 2^53 on, the digits may already have been rounded.
    if (value != std::trunc(value) || std::abs(value) >= 0x1p53) return false;
    if (value < double(Limits::min()) || value > double(Limits::max())) return false;
  }
  const auto element = static_cast<T>(value);
  std::memcpy(destination, &element, sizeof element);
  return std::isfinite(static_cast<double>(element));
}

[[noreturn]] void refuse_long_row(const CsvRows& row, std::size_t width) {
  const bool may_be_decimal = width == 1 && row.delimiter() == ',';
  fail<FileError>(
      "row ", row.number(), " has ", row.cells().size(), " cells, and the first has ", width,
      may_be_decimal ? "; if its comma is decimal, set the option delimiter to ';'" : "");
}

// pandas leaves its index unnamed, and names it so when it reads such a file back.
bool is_index(const std::string& name, std::size_t place) {
  return (name.empty() && place == 0) || name.starts_with("Unnamed: 0");
}

const CsvOptions& checked(const CsvOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("the decimal mark is ", quote({&*options.decimal, 1}), ", expected '.' or ','");
  }
  return options;
}

}  // namespace

CsvTable::CsvTable(std::string file, const CsvOptions& options)
    : text_(decode_text(std::move(file), options.encoding)),
      header_(read_csv_header(text_, checked(options))),
      decimal_(options.decimal) {
  const std::vector<bool> is_filled = survey();
  for (std::size_t place = 0; place < is_filled.size(); ++place) {
    const std::string& name = header_.names[place];
    if ((name.empty() && !is_filled[place]) || (header_.is_present && is_index(name, place))) {
      continue;
    }
    names_.push_back(name);
    places_.push_back(place);
  }
  if (row_count_ == 0) fail<FileError>("it has a header and no data");
  if (names_.empty()) fail<FileError>("it has no column but an index");
}

// In a table of one column an empty line is a missing value.
bool CsvTable::next_row(CsvRows& rows) const {
  while (rows.next()) {
    if (header_.names.size() == 1 || rows.cells().size() > 1 || !rows.is_blank()) return true;
  }
  return false;
}

std::vector<bool> CsvTable::survey() {
  const std::size_t width = header_.names.size();
  std::vector<bool> is_filled(width);
  std::size_t longest = 0, shortest = width;
  std::int64_t shortest_row = 0, total_row = 0;
  CsvRows rows = header_.rows;
  for (std::int64_t count = 1; next_row(rows); ++count) {
    if (rows.is_blank()) continue;
    row_count_ = count;  // So blank rows at the end are left out.
    const std::vector<std::string_view>& cells = rows.cells();
    total_row = names_a_total(cells[0]) ? rows.number() : 0;
    for (std::size_t place = 0; place < cells.size(); ++place) {
      if (cells[place].empty()) continue;
      if (place >= width) refuse_long_row(rows, width);
      is_filled[place] = true;
      longest = std::max(longest, place + 1);
    }
    if (cells.size() < shortest) {
      shortest = cells.size();
      shortest_row = rows.number();
    }
  }
  // Its label may be in a column that is never read.
  if (total_row) fail<FileError>("row ", total_row, ", the last, is a total; remove it");
  // A short row may have its cells in the wrong columns, even if the last is never read.
  if (shortest < longest) {
    fail<FileError>("row ", shortest_row, " has only ", shortest, " of ", longest, " cells");
  }
  return is_filled;
}

std::size_t CsvTable::column(const std::string& name) const {
  for (const auto key : {escaped, column_key}) {
    const std::string wanted = key(name);
    const auto matches = wanted.empty() ? 0 : std::ranges::count(names_, wanted, key);
    if (matches == 1) return std::ranges::find(names_, wanted, key) - names_.begin();
    if (matches > 1)
      fail<FileError>(matches, " columns are named ", quote(name), "; give a number");
  }
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (cat(places_[i] + 1) == name) return i;
  }
  fail<FileError>("it has no column ", quote(name), "; it has ",
                  header_.is_present
                      ? quote_all(names_)
                      : cat("no header, and columns ", places_[0] + 1, " to ", places_.back() + 1));
}

std::string CsvTable::describe(const CsvRows& row, std::size_t place) const {
  const std::string& name = header_.names[place];
  return cat("row ", row.number(), ", column ", place + 1,
             name.empty() ? "" : cat(" (", quote(name), ")"), ": ",
             quote(place < row.cells().size() ? row.cells()[place] : ""));
}

HostArray CsvTable::read(const std::vector<std::size_t>& columns, DType dtype) const {
  for (const std::size_t column : columns) {
    if (column >= places_.size()) fail("received column ", column, " of ", places_.size());
  }
  HostArray array{dtype, {row_count_, std::ssize(columns)}};
  const std::uint64_t bytes = byte_count(dtype, array.shape);
  check_size(bytes);
  array.bytes.reserve(bytes);
  const auto store_one = dispatch(dtype, []<class T>(T) { return &store<T>; });
  const std::size_t size = itemsize(dtype);

  DecimalMark decimal(decimal_, header_.rows.delimiter());
  CsvRows rows = header_.rows;
  for (std::int64_t count = 0; count < row_count_ && next_row(rows); ++count) {
    array.bytes.resize(array.bytes.size() + columns.size() * size);
    char* out = &array.bytes[count * columns.size() * size];
    for (const std::size_t column : columns) {
      const std::size_t place = places_[column];
      const std::string_view text = place < rows.cells().size() ? rows.cells()[place] : "";
      const auto where = [&] { return describe(rows, place); };
      const CsvCell cell(text);
      require_number(cell, text, where);
      if (cell.mark) decimal.see(cell.mark, text, where);
      if (!store_one(cell.value, out)) fail<FileError>(where(), " is no finite ", dtype);
      out += size;
    }
  }
  decimal.finish();
  return array;
}

}  // namespace tindra::io
