#include <numeric>

#include "fuzz/fuzzer.h"
#include "io/csv_table.h"

// The input's length chooses the options, so that the input itself is an ordinary file.
void fuzz(std::string_view input) {
  using namespace tindra;
  const std::size_t choice = input.size();
  io::CsvOptions options;
  if (choice % 5 < 2) options.header = choice % 5 == 0;
  if (choice % 7 == 0) options.decimal = ',';
  const DType dtype = choice % 3 ? DType::Float32 : static_cast<DType>(choice % 11);
  try {
    const io::CsvTable table(std::string(input), options);
    std::vector<std::size_t> columns(table.names().size());
    std::iota(columns.begin(), columns.end(), 0);
    const io::HostArray array = table.read(columns, dtype);
    require(!array.bytes.empty() && array.bytes.size() == io::byte_count(dtype, array.shape));
    require(table.column(table.names()[0]) < columns.size());
  } catch (const FileError& error) {
    // A message is one line, whatever it quotes.
    require(std::string_view(error.what()).find_first_of("\r\n\x1b") == input.npos);
  }
}
