#include "data_sources.h"

#include <algorithm>

#include "arguments.h"
#include "io/csv_cell.h"
#include "io/text_file.h"

namespace tindra::cli {

std::string extension_of(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  return dot == std::string::npos || path[dot] == '/' ? "" : io::lowercase(path.substr(dot));
}

bool has_header(const io::CsvFile& file) {
  return !std::ranges::all_of(file.names(), &std::string::empty);
}

DataSource::DataSource(std::string path, io::CsvOptions options, const Names& expected)
    : path_(std::move(path)) {
  if (is_npz()) arrays_ = io::npz_names(path_);
  if (is_npz() || is_npy()) return;
  const auto is_text = [](const std::string& name) {
    return io::CsvCell(name).kind == io::CsvCell::Kind::Text;
  };
  if (!options.header && !std::ranges::all_of(expected, is_text)) {
    options.header = true;
    try {
      csv_ = std::make_unique<io::CsvFile>(path_, options);
      if (has_columns(csv_->names(), expected)) return;
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): one row may still be data.
    }
    options.header.reset();
  }
  csv_ = std::make_unique<io::CsvFile>(path_, options);
}

Selected DataSource::read(const Selection& selection) const {
  if (is_npz()) return read_arrays(selection);
  if (selection.symbols.size() > 1) {
    fail<UsageError>(path_, " holds one array, and the model needs one for each of ",
                     io::quote_all(selection.symbol_names), "; put them in an .npz file");
  }
  if (csv_) return read_columns(selection);
  if (!selection.chosen.empty()) {
    fail<UsageError>(path_, " holds one array, so --", selection.flag, " has nothing to choose");
  }
  return {{io::read_npy(path_)}, {}};
}

Selected DataSource::read_arrays(const Selection& selection) const {
  Selected selected{{}, selection.chosen};
  if (selected.names.size() != selection.symbols.size()) {
    fail<UsageError>("--", selection.flag, " must name one array for each of ",
                     io::quote_all(selection.symbol_names), ", and it names ",
                     io::quote_all(selected.names));
  }
  const std::map<std::string, Array> arrays = io::read_npz(path_, selected.names);
  for (const std::string& name : selected.names) selected.arrays.push_back(arrays.at(name));
  return selected;
}

Selected DataSource::read_columns(const Selection& selection) const {
  const std::vector<std::size_t> columns = choose_columns(*csv_, path_, selection);
  Selected selected{{csv_->read(columns, selection.symbols[0].dtype())}, {}, columns};
  if (!has_header(*csv_)) return selected;
  for (const std::size_t column : columns)
    selected.names.push_back(io::escaped(csv_->names()[column]));
  return selected;
}

}  // namespace tindra::cli
