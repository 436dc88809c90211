// What comes before the data of a CSV file. Errors are FileErrors that leave the path to the
// caller.
#pragma once

#include "io/csv_rows.h"
#include "tindra/io.h"

namespace tindra::io {

struct CsvHeader {
  // One for each cell of the first row. They are empty if that row is data.
  std::vector<std::string> names;
  bool is_present = false;
  // Its next row is the first of the data.
  CsvRows rows;
};

// Passes a `sep=` line, comments, titles and the header. `text` must outlive the result.
CsvHeader read_csv_header(std::string_view text, const CsvOptions& options);

// What is left of a column's name to compare: no letter case, and no mark of a comment.
std::string column_key(std::string_view name);

}  // namespace tindra::io
