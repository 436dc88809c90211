#include <charconv>
#include <cstring>
#include <numeric>

#include "core/dispatch.h"
#include "io/csv_cell.h"
#include "io/csv_table.h"
#include "io/file.h"
#include "io/text_file.h"

namespace tindra::io {
namespace {

std::string cell_for(std::string name, char delimiter) {
  if (needs_apostrophe(name)) name.insert(0, "'");
  if (name.find_first_of(cat("\",;|\t \r\n", delimiter)) == std::string::npos) return name;
  std::string cell = "\"";
  for (const char c : name) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

template <class T>
void append_element(std::string& out, const char* element) {
  T value{};
  std::memcpy(&value, element, sizeof value);
  char digits[32];
  out.append(digits, std::to_chars(digits, std::end(digits), +value).ptr);
}

}  // namespace

CsvFile::CsvFile(const std::string& path, const CsvOptions& options)
    : path_(path), table_(concerning(path, [&] {
        return std::make_shared<const CsvTable>(InputFile(path).all(), options);
      })) {}

const std::vector<std::string>& CsvFile::names() const { return table_->names(); }

std::size_t CsvFile::column(const std::string& name) const {
  return concerning(path_, [&] { return table_->column(name); });
}

Array CsvFile::read(const std::vector<std::size_t>& columns, DType dtype) const {
  return concerning(path_, [&] { return table_->read(columns, dtype); }).to_array();
}

Array CsvFile::read(DType dtype) const {
  std::vector<std::size_t> columns(names().size());
  std::iota(columns.begin(), columns.end(), 0);
  return read(columns, dtype);
}

void write_csv(const std::string& path, const Array& matrix, const std::vector<std::string>& names,
               char delimiter) {
  if (matrix.ndim() != 2 || (!names.empty() && std::ssize(names) != matrix.shape()[1])) {
    fail("write_csv: received shape ", matrix.shape(), " and ", names.size(),
         " names, expected a matrix with no names or one for each column");
  }
  const std::size_t width = matrix.shape()[1], size = itemsize(matrix.dtype());
  const std::string elements = to_host(matrix).bytes;
  std::string text;
  const auto append = dispatch(matrix.dtype(), []<class T>(T) { return &append_element<T>; });
  const auto end_cell = [&](std::size_t i) { text += (i + 1) % width ? delimiter : '\n'; };
  for (std::size_t i = 0; i < names.size(); ++i) {
    text += cell_for(names[i], delimiter);
    end_cell(i);
  }
  for (std::size_t i = 0; i * size < elements.size(); ++i) {
    append(text, &elements[i * size]);
    end_cell(i);
  }
  write_file(path, text);
}

}  // namespace tindra::io
