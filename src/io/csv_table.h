// The numbers of a CSV file. Errors are FileErrors that leave the path to the caller.
#pragma once

#include "io/csv_header.h"
#include "io/host_array.h"

namespace tindra::io {

// What is behind a CsvFile, which says what its members do.
class CsvTable {
 public:
  // Checks that the rows are all as long, but reads no number.
  CsvTable(std::string file, const CsvOptions& options);
  CsvTable(const CsvTable&) = delete;
  CsvTable& operator=(const CsvTable&) = delete;

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] std::size_t column(const std::string& name) const;
  [[nodiscard]] HostArray read(const std::vector<std::size_t>& columns, DType dtype) const;

 private:
  [[nodiscard]] bool next_row(CsvRows& rows) const;
  // Counts the rows, and returns which of the file's columns have anything in them.
  std::vector<bool> survey();
  // Such as "row 3, column 2 ('age'): '1.5'".
  [[nodiscard]] std::string describe(const CsvRows& row, std::size_t place) const;

  std::string text_;
  CsvHeader header_;
  std::optional<char> decimal_;
  std::int64_t row_count_ = 0;
  // For each column that is kept: its name, and its place in the file.
  std::vector<std::string> names_;
  std::vector<std::size_t> places_;
};

}  // namespace tindra::io
